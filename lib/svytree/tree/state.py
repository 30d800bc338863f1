"""What growing a tree reads, and the memory it works in."""

from typing import NamedTuple

import numpy as np

from svytree.inputs import Flags, Floats, Ints
from svytree.memory import aligned
from svytree.tree.compiled import compiled
from svytree.tree.lines import padded
from svytree.tree.nodes import NODE, Nodes
from svytree.tree.table import Table

MOST_SIDES = 10**9
SHORT_ORDERING = 256  # up to here, all cuts are scored as one stretch


class Sample(NamedTuple):
    """The rows to grow on. Those of weight 0 are absent: that is how folds are left out."""

    y: Floats
    w: Floats
    psu: Ints  # int64 codes below the number of rows; may be empty if min_psus is 1
    regressors: Floats  # rows x k. With k > 0 splits are chosen for lines, else for means


class Settings(NamedTuple):
    """Limits on growth."""

    min_leaf: int
    min_split: int
    cp: float
    max_depth: int = 100
    min_effective: float = 0.0
    min_psus: int = 1
    tried_columns: int = 0  # at each node, a random choice of this many columns; 0 for all
    tried_cuts: int = 0  # for lines, about this many evenly spaced cuts per column; 0 for all
    seed: int = 0


# A node that waits to be split. Once it is, `cut` rows or bins go left, of which the first
# `rotated` are missing values brought from the end of the ordering.
TASK = np.dtype(
    [(name, "i8") for name in ("node", "start", "stop", "depth", "open", "cut", "rotated")]
    + [(name, "f8") for name in ("centre", "shift", "debt")]
)


class Workspace(NamedTuple):
    """Memory for growing. Parts that a tree never touches cost nothing."""

    nodes: Nodes
    sides: Ints
    tasks: Nodes
    rows: Ints  # grouped by node; see `partition`
    lists: Ints  # for each sorted column, each node's rows in its order
    sums: Floats  # beside `rows`: w, w * (y - the node's centre or line), and for lines the terms
    histograms: Floats  # per task and slot
    slots: Ints  # 0, 1, 2, ...
    spare: Ints  # 3 spare lists of rows or slots
    keys: Floats  # a spare number per row or slot
    flags: Flags  # 3 spare flags per row or slot
    gains: Floats  # of the cuts in one stretch of an ordering
    lines: Floats  # per task
    moments: Floats


@compiled
def workspace(table: Table, min_leaf: int, n_regressors: int) -> Workspace:
    """Room for any tree on a table of this shape, with leaves of `min_leaf` rows or more."""
    n, p = table.bins.shape
    slots, most_levels = np.arange(len(table.slot_values)).astype(np.uint32), 0
    for j in range(p):
        most_levels = max(most_levels, table.levels[j])
    most_leaves, longest = n // min_leaf + 1, max(n, len(slots))
    most_tasks = int(np.log2(n)) + 3  # enough, because the smaller child is split first
    n_terms = padded(n_regressors + 2) if n_regressors else 0
    return Workspace(
        np.empty(2 * most_leaves, NODE),
        np.empty(min(most_leaves * most_levels, MOST_SIDES), np.int8),
        np.empty(most_tasks, TASK),
        np.empty(n + 1, np.uint32),
        np.empty((len(table.order), n + 1), np.uint32),
        np.empty((n, 2 + n_terms)),
        aligned(most_tasks * len(slots) * 4).reshape((most_tasks, len(slots), 4)),
        slots,
        np.empty((3, longest), np.uint32),
        np.empty(longest),
        np.empty((3, longest), np.bool_),
        np.empty(SHORT_ORDERING),
        np.empty((most_tasks, 2 * n_regressors + 1)),
        aligned(4 * (n_regressors + 2) * n_terms).reshape((4, n_regressors + 2, n_terms)),
    )
