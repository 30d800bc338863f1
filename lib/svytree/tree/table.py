"""The predictors, arranged once so that any number of trees can be grown on them.

A column with few distinct values is *binned*: a node sums its rows by value, then scans the sums.
Any other column is *sorted*: a node scans its rows in order. Both are exact.
"""

from typing import NamedTuple

import numpy as np

from svytree.inputs import Flags, Floats, Ints, read_only
from svytree.tree.compiled import compiled, inner, sort_by

MOST_BINS = 255
FEW_ROWS = 256  # Up to here, binning numbers or calling NumPy's sort costs more than it saves.
HASH_BITS = 12
BLOCK = 256  # Rows read at a time, so that both memory layouts of X stay in cache.


class Table(NamedTuple):
    """Arranged predictors. A *slot* is one bin of one column; each column's bin 0 is "missing"."""

    levels: Ints  # per column: its number of categories, 0 for a number
    unordered: Flags  # per column
    place: Ints  # per column: its row in `values` and `order`, -1 if binned
    values: Floats  # sorted columns x rows
    order: Ints  # sorted columns x rows: row numbers by rising value, missing last
    binned: Ints  # the binned columns
    bins: Ints  # rows x columns
    first_slot: Ints  # per column, and one more for the end
    slot_values: Floats
    slot_order: Ints  # within each column, its slots by rising value, missing last


def tabulate(X: Floats, levels: Ints, unordered: Flags) -> Table:
    """Arrange a matrix whose categories are coded 0, 1, ... and whose gaps are NaN."""
    X = read_only(X)
    table = lay_out(X, levels, unordered)
    if len(X) > FEW_ROWS:
        # NumPy's large arrays get huge pages, which are quicker to map and read; numba's do not.
        table = table._replace(values=np.empty_like(table.values), order=np.empty_like(table.order))
        copy_columns(X, table.place, table.values)
        keys = np.empty(len(X), np.int64)
        for values, order in zip(table.values, table.order, strict=True):
            in_order, lost_bits = pack(values, keys)
            if not in_order:
                keys.sort()  # NumPy's vectorised integer sort is several times faster than argsort
            unpack(keys, values, order, lost_bits)
    return table


def as_matrix(table: Table) -> Floats:
    """The matrix that the table was made from."""
    X = np.empty(table.bins.shape, order="F")
    for j, place in enumerate(table.place):
        by_bin = table.slot_values[table.first_slot[j] :]
        X[:, j] = table.values[place] if place >= 0 else by_bin[table.bins[:, j]]
    return X


@compiled
def lay_out(X: Floats, levels: Ints, unordered: Flags) -> Table:
    """The table of X; beyond FEW_ROWS rows, `tabulate` must fill `values` and `order`."""
    n, p = X.shape
    bins = np.empty((n, p), np.uint16)
    seen = np.empty((p, MOST_BINS + 1))
    counts = bin_columns(X, levels, bins, seen)

    place, binned = np.empty(p, np.int64), np.empty(p, np.int64)
    first_slot = np.zeros(p + 1, np.int64)
    n_sorted = 0
    for j in range(p):
        first_slot[j + 1] = first_slot[j] + counts[j] + 1
        place[j] = n_sorted if counts[j] < 0 else -1
        binned[j - n_sorted] = j
        n_sorted += counts[j] < 0
    binned = binned[: p - n_sorted]

    slot_values, slot_order = np.empty(first_slot[p]), np.empty(first_slot[p], np.uint32)
    for j in range(p):
        for b in range(counts[j] + 1):
            slot = first_slot[j] + b
            slot_values[slot] = np.nan if b == 0 else b - 1 if levels[j] else seen[j, b]
            slot_order[slot] = slot
        sort_by(slot_order[first_slot[j] : first_slot[j + 1]], slot_values)

    values, order = np.empty((n_sorted, n)), np.empty((n_sorted, n), np.uint32)
    if n <= FEW_ROWS:
        copy_columns(X, place, values)
        for k in range(n_sorted):
            for row in range(n):
                order[k, row] = row
            sort_by(order[k], values[k])
    return Table(
        levels, unordered, place, values, order, binned, bins, first_slot, slot_values, slot_order
    )


@compiled
def copy_columns(X: Floats, place: Ints, values: Floats) -> None:
    for start in range(0, len(X), BLOCK):
        for j in range(len(place)):
            if place[j] >= 0:
                for row in range(start, min(start + BLOCK, len(X))):
                    values[place[j], row] = X[row, j] + 0.0  # -0.0 becomes 0.0


@compiled
def bin_columns(X: Floats, levels: Ints, bins: Ints, seen: Floats) -> Ints:
    """Fill `bins` and `seen`; return each column's count of values, or -1 if it has too many."""
    n, p = X.shape
    counts = np.empty(p, np.int64)
    for j in range(p):
        counts[j] = levels[j] if levels[j] or n > FEW_ROWS else -1
    hashed = np.zeros((p if n > FEW_ROWS else 0, 1 << HASH_BITS), np.uint8)
    for start in range(0, n, BLOCK):
        block, block_bins = X[start : start + BLOCK], bins[start : start + BLOCK]
        for j in range(p):
            if levels[j]:
                for i in range(len(block)):
                    block_bins[i, j] = 0 if np.isnan(block[i, j]) else int(block[i, j]) + 1
            elif counts[j] >= 0:
                counts[j] = bin_numbers(
                    block[:, j], block_bins[:, j], hashed[j], seen[j], counts[j]
                )
    return counts


@inner
def bin_numbers(column: Floats, bins: Ints, hashed: Ints, seen: Floats, count: int) -> int:
    """Number distinct values as they first appear, with an open-addressing hash table."""
    seen[0] = np.nan
    for i in range(len(column)):
        value = np.float64(column[i] + 0.0)
        mixed = value.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        spot = mixed >> np.uint64(64 - HASH_BITS)
        while seen[hashed[spot]] != value and not np.isnan(value):
            if hashed[spot]:
                spot = (spot + np.uint64(1)) % np.uint64(1 << HASH_BITS)
            elif count == MOST_BINS:
                return -1
            else:
                count += 1
                hashed[spot], seen[count] = count, value
        bins[i] = 0 if np.isnan(value) else hashed[spot]
    return count


@inner
def row_mask(n: int) -> int:
    """The low bits that a row number needs."""
    mask = 1
    while mask < n:
        mask = 2 * mask + 1
    return mask


@compiled
def pack(values: Floats, keys: Ints) -> tuple[bool, bool]:
    """Write integers that sort as the values do, their last bits replaced by the row number.

    Returns whether they are in order already, and whether any value needed those bits.
    """
    mask, largest = row_mask(len(values)), 0x7FFFFFFFFFFFFFFF
    bits = values.view(np.int64)
    in_order, dropped = True, 0
    for row in range(len(values)):
        dropped |= bits[row] & mask
        key = bits[row] ^ largest if bits[row] < 0 else bits[row]
        keys[row] = ((largest if np.isnan(values[row]) else key) & ~mask) | row
    for row in range(1, len(values)):
        in_order &= keys[row - 1] < keys[row]
    return in_order, dropped != 0


@compiled
def unpack(keys: Ints, values: Floats, order: Ints, lost_bits: bool) -> None:
    """Read the rows off sorted keys, and mend runs that the lost bits left out of order."""
    n, mask = len(keys), row_mask(len(keys))
    for i in range(n):
        order[i] = keys[i] & mask
    if not lost_bits:
        return
    start, jumbled = 0, False
    for i in range(1, n + 1):
        if i < n and keys[i] & ~mask == keys[start] & ~mask:
            jumbled |= values[order[i]] < values[order[i - 1]]
        else:
            if jumbled:
                sort_by(order[start:i], values)
            start, jumbled = i, False
