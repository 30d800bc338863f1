"""Keep each node's rows together, and in order, as the tree grows.

A node owns `space.rows[start:stop]`. Its part of each sorted list holds *places* in that slice, not
row numbers, so that a small node reads a small stretch of memory. No loop here branches on a row.
"""

from typing import Any

import numpy as np

from svytree.inputs import Floats, Ints
from svytree.tree.compiled import inlined, inner
from svytree.tree.instructions import look_ahead
from svytree.tree.routing import goes_left
from svytree.tree.state import Workspace
from svytree.tree.table import Table

NOWHERE = np.uint32(2**32 - 1)


@inner
def start_lists(table: Table, w: Floats, space: Workspace) -> int:
    """Give the root the rows of positive weight, and return their number."""
    rows, places, count = space.rows, space.spare[0], np.uint64(0)
    for row in range(len(w)):
        present = np.uint64(w[row] > 0)
        rows[count], places[row] = row, count | (present - np.uint64(1))  # else NOWHERE
        count += present
    for k in range(len(table.order)):
        order, out, kept = table.order[k], space.lists[k], np.uint64(0)
        for i in range(len(order)):
            look_ahead(places, order, i)
            out[kept] = place = places[order[i]]
            kept += np.uint64(place != NOWHERE)
    return np.int64(count).item()


@inner
def partition_rows(table: Table, task: Any, space: Workspace) -> int:
    """Move the rows that go left to the front, note new places in spare[0], and count them."""
    node, rows = space.nodes[task.node], space.rows[task.start : task.stop]
    j, left, n_left = node.feature, space.flags[2], 0
    if table.place[j] >= 0:
        items, n_left = space.lists[table.place[j], task.start : task.stop], task.cut
        low, high = task.cut - task.rotated, len(items) - task.rotated
        for i in range(len(items)):
            left[items[i]] = (i < low) | (i >= high)
    else:
        bins, bin_left = table.bins[:, j], space.flags[0]
        for b, value in enumerate(table.slot_values[table.first_slot[j] : table.first_slot[j + 1]]):
            bin_left[b] = goes_left(node, space.sides, value)
        for i in range(len(rows)):
            look_ahead(bins, rows, i)
            left[i] = step = bin_left[bins[rows[i]]]
            n_left += step

    places, moved, lefts = space.spare[0], space.spare[1], 0
    for i in range(len(rows)):
        step, as_right = left[i], n_left + i - lefts
        places[i] = place = np.uint32(as_right + step * (lefts - as_right))
        moved[place] = rows[i]
        lefts += step
    for i in range(len(rows)):
        rows[i] = moved[i]
    return n_left


@inlined
def partition_list(items: Ints, places: Ints, n_left: int, spare: Ints) -> None:
    """Divide a sorted list between the children, given each row's new place in the parent."""
    lefts = np.uint64(0)
    for i in range(len(items)):
        look_ahead(places, items, i)
        place = places[items[i]]
        items[lefts] = spare[np.uint64(i) - lefts] = place
        lefts += np.uint64(place < n_left)
    rights = items[n_left:]
    for i in range(len(rights)):
        rights[i] = spare[i] - n_left
