"""The engine's extensions to Numba, each against NumPy or plain Python."""

import errno
from pathlib import Path
from typing import NamedTuple

import numba
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sklearn_permsel._forest._compiler import (
    LANES,
    aligned_zeros,
    by_reference,
    entry_point,
    inlined,
    intrinsics,
    kernel,
    quotient,
    simd,
)


def test_vectors_compute_what_numpy_does(rng):
    @numba.njit
    def compute(x, i, small, floats, ints):
        a, b, j, k = simd.load(x, 0), simd.load(x, LANES), simd.load(i, 0), simd.load(i, LANES)
        simd.store(floats[0], 0, (a * b + 1) / (2 - b))
        simd.store(floats[1], 0, simd.square_root(simd.absolute(a)))
        simd.store(floats[2], 0, simd.where(a > b, simd.to_float(j), 0.5))
        simd.store(floats[3], 0, simd.maximum(simd.square_root(a), b))
        simd.store(ints[0], 0, (((j << 3) >> 5) ^ k) | (j * k & 255))
        simd.store(ints[1], 0, simd.truncate(a * 100) - simd.splat(7))
        simd.store(ints[2], 0, simd.as_bits(simd.as_floats(simd.as_bits(a) + 1)))
        simd.store(ints[3], 0, simd.add_pairs(j, k))
        simd.store(ints[4], 0, simd.squared_norm(j))
        local = intrinsics.local_array(np.int32, LANES)
        simd.store(local, 0, simd.widen(simd.load(small[0], 0)))
        simd.add_to(local, 0, simd.widen(simd.load(small[1], 0)))
        simd.store(ints[5], 0, simd.load(local, 0))
        return simd.movemask(a > b), simd.movemask((j & 1) == 0)

    x, i = (
        rng.normal(size=2 * LANES).astype(np.float32),
        rng.integers(-(2**30), 2**30, 2 * LANES, np.int32),
    )
    small = rng.integers(256, size=LANES, dtype=np.uint8), rng.integers(-9, 9, LANES, np.int16)
    floats, ints = np.empty((4, LANES), np.float32), np.empty((6, LANES), np.int32)
    masks = compute(x, i, small, floats, ints)
    (a, b), (j, k), halves = x.reshape(2, -1), i.reshape(2, -1), i.view(np.int16).reshape(2, -1)
    roots = np.sqrt(np.abs(a))
    assert_array_equal(floats[:2], [(a * b + 1) / (2 - b), roots])
    assert_array_equal(floats[2], np.where(a > b, j.astype(np.float32), 0.5))
    assert_array_equal(floats[3], np.where((a > 0) & (roots > b), roots, b))
    assert_array_equal(ints[0], (((j << 3) >> 5) ^ k) | (j * k & 255))
    assert_array_equal(ints[1:3], [np.trunc(a * 100) - 7, a.view(np.int32) + 1])
    assert_array_equal(ints[3].view(np.int16), halves[0] + halves[1])
    assert_array_equal(ints[4], (halves[0].astype(int) ** 2).reshape(-1, 2).sum(axis=1))
    assert_array_equal(ints[5], small[0] + small[1])
    assert masks == tuple(bits @ 2 ** np.arange(LANES) for bits in (a > b, j % 2 == 0))


def test_bit_and_byte_instructions(rng):
    @numba.njit
    def compute(data, bits):
        intrinsics.prefetch(data, 10**9)
        intrinsics.memory_barrier()
        counts = intrinsics.leading_zeros(bits), intrinsics.count_ones(bits)
        read = simd.bits_at_most(data, 3, 1, 99), simd.bits_with(data, 5, 4)
        return counts, intrinsics.pop_lowest_bit(bits), read, quotient(bits, 16)

    data = rng.integers(256, size=128, dtype=np.uint8)
    data[3] = 255  # Wraps round to 0.
    is_low = np.packbits(data[3:67] + np.uint8(1) <= 99, bitorder="little")
    read = is_low.view("<i8")[0], np.packbits(data[5:69] & 4, bitorder="little").view("<i8")[0]
    assert compute(data, 0b101100) == ((58, 3), (2, 0b101000), read, 2)


def test_values_below_a_limit_are_stored_in_order(rng):
    @numba.njit
    def keep(target, eight):
        return simd.store_below(target, 2, eight, 40_000)

    for is_below in np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).astype(bool):
        below, above = rng.integers([[0], [40_000]], [[40_000], [40_002]], (2, 8))
        target, eight = (
            np.full(12, 7, np.uint16),
            np.where(is_below, below, above).astype(np.uint16),
        )
        count = keep(target, eight)
        assert_array_equal(target[2 : 2 + count], eight[is_below])
        assert_array_equal(target[[0, 1, 10, 11]], 7)


def test_unchecked_reads_are_checked_when_bounds_are():
    @numba.njit(boundscheck=True)
    def read(kind, data, first):
        if kind == 0:
            return intrinsics.unchecked_slice(data, first, 2)[0]
        if kind == 1:
            return simd.bits_with(data, first, 1)
        return simd.movemask(simd.load(data, first) > 0)

    data = np.zeros(80, np.int32)
    for kind, last in enumerate([78, 16, 80 - LANES]):
        assert read(kind, data, last) == 0
        for first in (-1, last + 1):
            with pytest.raises(IndexError):
                read(kind, data, first)


class Inner(NamedTuple):
    values: np.ndarray


class Outer(NamedTuple):
    factor: int
    inner: Inner
    absent: None


@kernel
def scale(outer):
    outer.inner.values[0] *= outer.factor
    return outer.absent is None


@inlined
def load_first_vector(values):
    return simd.load(values, 0)


def test_a_reference_reads_nested_fields_and_shares_their_arrays():
    outer = Outer(3, Inner(np.ones(1)), None)
    assert numba.njit(lambda outer: scale(by_reference(outer)))(outer)
    assert outer.inner.values[0] == 3


def test_a_kernel_called_from_python_runs_or_raises():
    outer = Outer(3, Inner(np.ones(1)), None)
    scale(outer)
    assert outer.inner.values[0] == 3
    with pytest.raises(NotImplementedError):
        load_first_vector(np.ones(LANES, np.int32))


def test_aligned_zeros_start_on_a_cache_line():
    arrays = [aligned_zeros(np.int16, 3, length) for length in range(1, 9)]
    assert [(array.ctypes.data % 64, array.any()) for array in arrays] == [(0, False)] * 8


def halve(number):
    return number / 2 if isinstance(number, float) else number // 2


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return Path(entry_point(halve).stats.cache_path)


def cache_hits():
    """Call both kinds of `halve` as a new process would."""
    function = entry_point(halve)
    assert (function(3), function(3.0)) == (1, 1.5)
    return len(function.stats.cache_hits)


DAMAGES = {
    "empty": lambda own, other: b"",
    "truncated": lambda own, other: own[: len(own) // 2],
    "one bit flipped": lambda own, other: own[:999] + bytes([own[999] ^ 1]) + own[1000:],
    "swapped": lambda own, other: other,
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_cache_is_compiled_and_stored_again(folder, damage):
    assert cache_hits() == 0
    paths = list(folder.iterdir())
    contents = [path.read_bytes() for path in paths]
    for path, own, other in zip(paths, contents, contents[::-1], strict=True):
        path.write_bytes(DAMAGES[damage](own, other))
    assert [cache_hits(), cache_hits()] == [0, 2]


def test_a_full_disk_leaves_nothing_behind(folder, monkeypatch):
    def write_half(path, contents):
        with path.open("wb") as file:
            file.write(contents[: len(contents) // 2])
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", write_half)
    assert cache_hits() == 0
    assert not list(folder.iterdir())


def test_two_kinds_that_are_saved_at_once_keep_their_own_code(folder, monkeypatch):
    def let_the_other_save_first(path, target):
        monkeypatch.setattr(Path, "replace", replace)
        entry_point(halve)(3.0)
        replace(path, target)

    replace = Path.replace
    monkeypatch.setattr(Path, "replace", let_the_other_save_first)
    entry_point(halve)(3)
    assert cache_hits() == 2


def test_code_from_another_numba_is_not_loaded(folder, monkeypatch):
    cache_hits()
    monkeypatch.setattr(numba, "__version__", "0.1")
    assert cache_hits() == 0
