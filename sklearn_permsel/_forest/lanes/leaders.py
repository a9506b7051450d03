"""The best cut so far of each lane in a vector."""

from typing import NamedTuple

from ..criterion import NO_GAIN, TIE_MARGIN, cut_of
from ..jit import inlined
from ..simd import LANES, Vector, as_bits, load, store, where
from .workspace import Lanes


class Leaders(NamedTuple):
    """The fields of `Lanes` with the same names, in registers."""

    gains: Vector
    ways: Vector
    cuts: Vector


@inlined
def load_leaders(lanes: Lanes, vector: int) -> Leaders:
    """Read them."""
    at = (vector * LANES,)
    return Leaders(load(lanes.gains, at), load(lanes.ways, at), load(lanes.cuts, at))


@inlined
def store_leaders(lanes: Lanes, vector: int, leaders: Leaders) -> None:
    """Write them back."""
    at = (vector * LANES,)
    store(lanes.gains, at, leaders.gains)
    store(lanes.ways, at, leaders.ways)
    store(lanes.cuts, at, leaders.cuts)


@inlined
def challenge(leaders: Leaders, way: int, first: int, tagged: Vector) -> Leaders:
    """Let tagged gains of one way challenge the leaders. The tags count from `first`."""
    wins = (tagged > leaders.gains * TIE_MARGIN) & (tagged > NO_GAIN)
    return Leaders(
        where(wins, tagged, leaders.gains),
        where(wins, way, leaders.ways),
        where(wins, first + cut_of(as_bits(tagged)), leaders.cuts),
    )
