"""A node's sums by bin: weight, weighted residual and rows, padded to four numbers."""

import numpy as np

from svytree.inputs import Floats, Ints
from svytree.tree.compiled import inlined, inner, sort_by
from svytree.tree.instructions import add_to_slot, look_ahead
from svytree.tree.table import Table


@inner
def fill(histogram: Floats, table: Table, rows: Ints, sums: Floats) -> None:
    histogram[:] = 0.0
    for i in range(len(rows) if len(table.binned) else 0):
        look_ahead(table.bins, rows, i)
        weight, residual, bins = sums[i, 0], sums[i, 1], table.bins[rows[i]]
        for j in table.binned:
            slot = table.first_slot[np.uint64(j)] + bins[np.uint64(j)]
            add_to_slot(histogram, slot, weight, residual)


@inner
def subtract(whole: Floats, whole_shift: float, part: Floats, part_shift: float) -> None:
    """Take `part` from `whole`, after adding a shift to the residuals of each."""
    for slot in range(len(whole)):
        whole[slot, 1] += whole[slot, 0] * whole_shift - part[slot, 0] * part_shift - part[slot, 1]
        whole[slot, 0] -= part[slot, 0]
        whole[slot, 2] -= part[slot, 2]


@inlined
def order_slots(histogram: Floats, slots: Ints, by_mean: bool, means: Floats, out: Ints) -> int:
    """List the slots that hold rows. The best subset of categories is a cut in order of means."""
    count = 0
    for slot in slots:
        out[count] = slot
        count += histogram[slot, 2] > 0
    if by_mean:
        for slot in out[:count]:
            means[slot] = histogram[slot, 1] / histogram[slot, 0]
        sort_by(out[:count], means)
    return count


@inlined
def cuts_between_slots(histogram: Floats, slots: Ints, fewest: int, most: int) -> tuple[int, int]:
    """The first and last cut with `fewest` to `most` rows on the left."""
    first, last, count = 1, 0, 0.0
    for slot in slots:
        count += histogram[slot, 2]
        first += count < fewest
        last += count <= most
    return first, last
