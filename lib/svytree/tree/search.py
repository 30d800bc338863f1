"""The best split of one node: put each column's rows or bins in order, and have them scored."""

from typing import Any

import numpy as np

from svytree.inputs import Floats, Ints
from svytree.tree.compiled import inlined, inner, pasted
from svytree.tree.histograms import cuts_between_slots, order_slots
from svytree.tree.nodes import ABSENT, LEFT, RIGHT
from svytree.tree.scoring import (
    Ordering,
    best_cut_for_lines,
    best_cut_for_means,
    mark_allowed,
    prepare_for_lines,
    value_at,
)
from svytree.tree.state import Sample, Settings, Workspace
from svytree.tree.table import Table

TIE = 1e-11  # gains within this share of the node's deviance are equal


@pasted
def find_split(
    table: Table,
    sample: Sample,
    settings: Settings,
    space: Workspace,
    top: int,
    first_side: int,
    alpha: float,
) -> bool:
    """Write the best split of task `top` into the task and its node; return whether there is one.

    Missing values are tried on the right, then on the left. If the node has none, the caller
    sets their side.
    """
    task, histogram = space.tasks[top], space.histograms[top]
    start, stop, node = task.start, task.stop, space.nodes[task.node]
    rows, sums = space.rows[start:stop], space.sums[start:stop]
    for_lines = sample.regressors.shape[1] > 0
    limited = settings.min_effective > 1 or settings.min_psus > 1
    allowed = space.flags[0, : len(rows) * limited]
    if for_lines:
        prepare_for_lines(sums, space.lines[top], space.moments)
    step = max(1, len(rows) // settings.tried_cuts) if settings.tried_cuts else 1
    bar = margin = TIE * node.deviance
    if node.deviance <= 2 * alpha + task.debt or task.depth + 1 == settings.max_depth:
        bar = max(bar, alpha + task.debt - margin)  # No further split could help to pay for this.
    found, untried = False, settings.tried_columns

    for j in range(len(table.place)):
        if settings.tried_columns:
            if np.random.random() * (len(table.place) - j) >= untried:  # noqa: NPY002
                continue
            untried -= 1
        place, in_bins = table.place[j], False
        if place >= 0:
            items, values = space.lists[place, start:stop], table.values[place]
        else:
            slots = table.slot_order[table.first_slot[j] : table.first_slot[j + 1]]
            count = order_slots(histogram, slots, table.unordered[j], space.keys, space.spare[0])
            items, values, in_bins = space.spare[0, :count], table.slot_values, True
            if for_lines or limited:  # which sums over bins cannot tell
                list_rows(table, j, rows, items, histogram, space.spare, space.keys)
                items, values, in_bins = space.spare[1, : len(rows)], space.keys, False
        item_sums, item_rows = (histogram, space.slots) if in_bins else (sums, rows)

        gappy = place < 0 or np.isnan(values[table.order[place, -1]])
        n_missing = count_missing(items, item_rows, values) if gappy else 0
        for missing_first in range(2 if n_missing and not table.unordered[j] else 1):
            if missing_first:
                for i in range(len(items)):
                    space.spare[2, i] = items[i - n_missing]
                items = space.spare[2, : len(items)]
            ordering = Ordering(items, item_sums, item_rows, values, allowed)
            first, last = settings.min_leaf, len(rows) - settings.min_leaf
            if in_bins:
                first, last = cuts_between_slots(histogram, items, first, last)
            if limited:
                least = settings.min_effective
                mark_allowed(ordering, sample.psu, least, settings.min_psus, space.flags[1])
            if for_lines:
                cut, bar = best_cut_for_lines(
                    ordering, first, last, step, space.moments, bar, margin
                )
            else:
                cut, bar = best_cut_for_means(
                    ordering, first, last, node.weight, task.shift, space.gains, bar, margin
                )
            if cut:
                found, task.cut, task.rotated = True, cut, n_missing * missing_first
                node.feature, node.first_side = j, first_side if table.levels[j] else -1
                node.saw_missing, node.missing_left = n_missing > 0, missing_first
                node.cut = midpoint(value_at(ordering, cut - 1), value_at(ordering, cut))
                if table.levels[j]:
                    sides = space.sides[first_side : first_side + table.levels[j]]
                    record_sides(node, sides, ordering, cut)
                if table.unordered[j]:
                    node.cut = np.nan
    return found


@inlined
def count_missing(items: Ints, rows: Ints, values: Floats) -> int:
    """How many items at the end have no value, by steps that double and then halve."""
    count, step = 0, 1
    while step:
        if count + step <= len(items) and np.isnan(values[rows[items[-count - step]]]):
            count, step = count + step, 2 * step
        else:
            step //= 2
    return count


@inner
def list_rows(
    table: Table, j: int, rows: Ints, slots: Ints, histogram: Floats, spare: Ints, values: Floats
) -> None:
    """List the node's rows in spare[1] in the order of their slots, and note their values."""
    out, next_place, place = spare[1], spare[2], 0
    for slot in slots:
        next_place[slot] = place
        place += int(histogram[slot, 2])
    for i in range(len(rows)):
        slot = table.first_slot[j] + table.bins[rows[i], j]
        out[next_place[slot]], values[rows[i]] = i, table.slot_values[slot]
        next_place[slot] += 1


@inlined
def midpoint(below: float, above: float) -> float:
    """A cut with below < cut <= above; infinite if it parts the missing values from the rest."""
    if np.isnan(below) or np.isnan(above):
        return -np.inf if np.isnan(below) else np.inf
    middle = below / 2 + above / 2
    return middle if middle > below else above


@inner
def record_sides(node: Any, sides: Ints, ordering: Ordering, cut: int) -> None:
    sides[:] = ABSENT
    for i in range(len(ordering.items)):
        level = value_at(ordering, i)
        if np.isnan(level):
            node.saw_missing, node.missing_left = True, i < cut
        else:
            sides[int(level)] = LEFT if i < cut else RIGHT
