"""What a grown tree needs before unseen rows can pass: thresholds and leaf values."""

import numpy as np
from numpy.typing import NDArray

from .criterion import draws_in, total_outputs
from .draws import VOTE_STREAM, random_below, random_bits
from .features import MAX_BINS, MISSING_BIN
from .jit import inlined, signed
from .job import HeldOut
from .response import Encoding
from .workspace import Node, Tree


@inlined
def place_threshold(
    tree: Tree, node: Node, bins: NDArray[np.uint8], encoding: Encoding, held_out: HeldOut
) -> None:
    """Move a number's cut to midway between its neighbours in the node.

    If the node has no missing values, they will follow its larger side.
    """
    right = tree.nodes[node.left + 1]
    lowest_right, has_missing = MISSING_BIN, False
    for place in range(right.start, right.stop):
        bin_index = signed(bins[tree.rows[place]])
        lowest_right, has_missing = (
            min(lowest_right, bin_index),
            has_missing | (bin_index == MISSING_BIN),
        )
    cut = signed(node.cut) - node.wrap
    if lowest_right == MISSING_BIN:
        cut = MAX_BINS - 1
    elif cut >= 0:
        values = held_out.bin_values[held_out.value_starts[node.column] :]
        threshold = values[cut] / 2 + values[lowest_right] / 2
        while cut + 1 < lowest_right and values[cut + 1] <= threshold:
            cut += 1
    if not has_missing and 2 * draws_in(right.total, encoding) < draws_in(node.total, encoding):
        node.wrap = 1
    node.cut = cut + node.wrap


@inlined
def set_leaf_values(
    tree: Tree,
    index: int,
    encoding: Encoding,
    majority_vote: bool,
    seed: np.uint64,
    totals: NDArray[np.int64],
    values: NDArray[np.float64],
) -> None:
    """Write a leaf's mean in each output, as a share of the full value, or its vote."""
    node = tree.nodes[index]
    total_outputs(tree, node, encoding, totals)
    full_total = draws_in(node.total, encoding) * encoding.full_value
    for output in range(len(values)):
        values[output] = totals[output] / full_total
    if majority_vote:
        _vote(values, random_bits(random_bits(seed, VOTE_STREAM), index))


@inlined
def _vote(shares: NDArray[np.float64], stream: np.uint64) -> None:
    """Give all to the commonest class, breaking ties at random."""
    # A single output is the share of the second of two classes.
    winner, highest, n_tied = -1, 1 - shares[0] if len(shares) == 1 else 0.0, 1
    for output in range(len(shares)):
        if shares[output] > highest:
            winner, highest, n_tied = output, shares[output], 1
        elif shares[output] == highest:
            n_tied += 1
            if random_below(stream, output, n_tied) == 0:
                winner = output
    for output in range(len(shares)):
        shares[output] = output == winner
