"""Grow a tree: split nodes while a split could survive pruning, then prune."""

from typing import Any

import numpy as np

from svytree.inputs import Floats, Ints
from svytree.tree.compiled import compiled, inlined, inner, lean, pasted
from svytree.tree.histograms import fill, subtract
from svytree.tree.instructions import look_ahead
from svytree.tree.lines import centred, fit_line, line_at
from svytree.tree.nodes import Tree
from svytree.tree.partition import partition_list, partition_rows, start_lists
from svytree.tree.pruning import mark_alphas, prune
from svytree.tree.search import find_split
from svytree.tree.state import MOST_SIDES, Sample, Settings, Workspace, workspace
from svytree.tree.table import Table

OWN_ALPHA = -1.0
# Given a plain 0, numba compiles a second copy of each function that it reaches.
ZERO: Any = np.int64(0)
EXACT_FIT = 1e-20  # a line that leaves this share of the deviance leaves only rounding error
TOO_FAINT = 1e-3  # a child this small beside its parent is summed afresh, not by subtraction


@compiled
def grow(table: Table, sample: Sample, settings: Settings, alpha: float) -> Tree:
    """Breiman's smallest optimal subtree at a cost of `alpha` per leaf.

    With OWN_ALPHA the cost is `settings.cp` times the root's deviance.
    """
    space = workspace(table, settings.min_leaf, sample.regressors.shape[1])
    return grow_in(space, table, sample, settings, alpha)


@pasted
def grow_in(
    space: Workspace, table: Table, sample: Sample, settings: Settings, alpha: float
) -> Tree:
    """`grow`, in memory that the caller keeps from one tree to the next."""
    n_nodes, n_sides, alpha = split_nodes(table, sample, settings, space, alpha)
    nodes = space.nodes[:n_nodes]
    mark_alphas(nodes)
    return prune(Tree(nodes, space.sides[:n_sides]), alpha)


@lean
def split_nodes(
    table: Table, sample: Sample, settings: Settings, space: Workspace, alpha: float
) -> tuple[int, int, float]:
    """Fill `space.nodes`, parents before children; return the nodes and sides used, and alpha."""
    nodes, tasks = space.nodes, space.tasks
    if settings.tried_columns:
        np.random.seed(settings.seed)  # noqa: NPY002 (numba's generator, one per thread)
    if settings.min_psus > 1:
        space.flags[1] = False
    root = tasks[0]
    root.node, root.start, root.depth, root.debt = 0, 0, 0, 0.0
    root.stop = start_lists(table, sample.w, space)
    summarise(ZERO, ZERO - 1, sample, space)
    alpha = settings.cp * nodes[0].deviance if alpha == OWN_ALPHA else alpha
    root.open = may_split(root, nodes[0], settings, alpha)
    fill(space.histograms[0], table, space.rows[: root.stop], space.sums)

    n_nodes, n_sides, top = 1, ZERO, ZERO
    while top >= 0:
        if n_sides > MOST_SIDES - 2**16:
            raise ValueError("Too many splits on so many categories: raise cp or min_leaf.")
        if not (
            tasks[top].open and find_split(table, sample, settings, space, top, n_sides, alpha)
        ):
            top -= 1
            continue
        # The larger child takes over its parent's task and histogram; the smaller goes on top.
        large, small = tasks[top], tasks[top + 1]
        parent, start, stop, centre = large.node, large.start, large.stop, large.centre
        node = nodes[parent]
        n_sides += table.levels[node.feature]
        middle = start + partition_rows(table, large, space)
        left, right = (small, large) if middle - start < stop - middle else (large, small)
        depth, debt = large.depth + 1, large.debt
        node.left, node.right, n_nodes = n_nodes, n_nodes + 1, n_nodes + 2
        left.node, left.start, left.stop, left.depth = node.left, start, middle, depth
        right.node, right.start, right.stop, right.depth = node.right, middle, stop, depth
        summarise(top, parent, sample, space)
        summarise(top + 1, parent, sample, space)
        if not node.saw_missing:
            node.missing_left = nodes[node.left].weight >= nodes[node.right].weight * (1 - 1e-9)

        # A weak split stays only if those below pay for it. Each child owes what the split still
        # costs, less the most that its sibling's branch could ever earn.
        debt += alpha - node.deviance + nodes[node.left].deviance + nodes[node.right].deviance
        for task, sibling in ((left, node.right), (right, node.left)):
            task.debt = max(0.0, debt - max(0.0, nodes[sibling].deviance - alpha))
            task.open = may_split(task, nodes[task.node], settings, alpha)
        if left.open or right.open:
            for k in range(len(table.order)):
                items, places = space.lists[k, start:stop], space.spare[0, : stop - start]
                partition_list(items, places, middle - start, space.spare[1])
            if len(table.binned):
                share_histogram(table, space, top, node, centre, sample.regressors.shape[1] > 0)
        top += 1
    return n_nodes, n_sides, alpha


@inlined
def may_split(task: Any, node: Any, settings: Settings, alpha: float) -> bool:
    return (
        node.rows >= max(settings.min_split, 2 * settings.min_leaf)
        and task.depth < settings.max_depth
        and node.deviance > alpha + task.debt
    )


@inner
def summarise(top: int, parent: int, sample: Sample, space: Workspace) -> None:
    """Make the node of task `top` a leaf, and put its rows' residuals in `space.sums`."""
    task = space.tasks[top]
    node, rows = space.nodes[task.node], space.rows[task.start : task.stop]
    y, w, sums = sample.y, sample.w, space.sums[task.start : task.stop]
    node.mean, weight, squares = y[rows[0]], 0.0, 0.0
    for _ in range(2):  # Any y will do as the centre, unless it is an outlier: then go again.
        centre, weight, total, squares = node.mean, 0.0, 0.0, 0.0
        for i in range(len(rows)):
            look_ahead(w, rows, i)
            look_ahead(y, rows, i)
            own, residual = w[rows[i]], y[rows[i]] - centre
            sums[i, 0], sums[i, 1] = own, own * residual
            weight += own
            total += own * residual
            squares += own * residual * residual
        task.centre, task.shift = centre, total / weight
        node.mean, node.deviance = centre + task.shift, max(0.0, squares - total * task.shift)
        if squares <= 100 * node.deviance:
            break
    if sample.regressors.shape[1]:
        fit_line(rows, sample.regressors, y, w, space.lines[top], space.moments[0])
        squares = write_terms(rows, sample, space.lines[top], sums)
        node.deviance = squares if squares > EXACT_FIT * node.deviance else 0.0
    node.parent, node.rows, node.weight = parent, len(rows), weight
    node.left = node.right = task.node


@inlined
def write_terms(rows: Ints, sample: Sample, line: Floats, sums: Floats) -> float:
    """Note each row's terms: 1, the centred regressors and the residual. Returns the deviance."""
    deviance, k = 0.0, sample.regressors.shape[1]
    for i in range(len(rows)):
        x, terms = sample.regressors[rows[i]], sums[i, 2:]
        residual = sample.y[rows[i]] - line_at(line, x)
        for j in range(1, len(terms)):
            terms[j] = centred(x, line, j - 1) if j <= k else 0.0
        terms[0], terms[k + 1], sums[i, 1] = 1.0, residual, sums[i, 0] * residual
        deviance += sums[i, 1] * residual
    return deviance


@inner
def share_histogram(
    table: Table, space: Workspace, top: int, parent: Any, centre: float, afresh: bool
) -> None:
    """Sum the smaller child's rows, and get the larger child's sums by subtraction."""
    large, small, rows, sums = space.tasks[top], space.tasks[top + 1], space.rows, space.sums
    whole, part, child = space.histograms[top], space.histograms[top + 1], space.nodes[large.node]
    fill(part, table, rows[small.start : small.stop], sums[small.start : small.stop])
    if afresh or min(child.weight / parent.weight, child.deviance / parent.deviance) < TOO_FAINT:
        fill(whole, table, rows[large.start : large.stop], sums[large.start : large.stop])
    else:
        subtract(whole, centre - large.centre, part, small.centre - large.centre)
