"""The dissertation's five tree methods on one sample, by the engine behind `SurveyTree`."""

import numpy as np

from svytree.inputs import Floats, Ints
from svytree.tree.compiled import compiled, pasted
from svytree.tree.growth import OWN_ALPHA, grow_in
from svytree.tree.lines import fit_lines, line_at
from svytree.tree.nodes import Tree
from svytree.tree.pruning import SAME_ALPHA, prune, pruned_nodes
from svytree.tree.routing import find_leaves
from svytree.tree.state import Sample, Settings, Workspace, workspace
from svytree.tree.table import Table

METHODS = ("ARV", "ARVPESO", "REG", "REGPESO", "M(Pa)")
SIZES = ("best", "5", "7", "10", "15")
# For each size, the fewest rows in a leaf and in a node that is split. (7, 20) is rpart's default.
LIMITS = np.array([(7, 20), (5, 15), (7, 20), (10, 30), (15, 45)])
CP = 0.01
FOLDS = 10


@compiled
def predict_all(
    table: Table, X: Floats, y: Floats, w: Floats, folds: Ints, grid: Floats, ratio: bool
) -> Floats:
    """Predictions by growth (unweighted, weighted), method, size and grid point.

    `folds` has a row of fold numbers for each response: y, w y and w. The last two serve only
    M(Pa), which is left out unless `ratio`.
    """
    n, points = len(y), len(grid)
    space, ones, wy = workspace(table, LIMITS[1, 0], 0), np.empty(n), np.empty(n)
    for row in range(n):
        ones[row], wy[row] = 1.0, w[row] * y[row]
    predicted = np.empty((2, 4 + ratio, len(SIZES), points))
    for weighted, by in enumerate((ones, w)):
        out = predicted[weighted]
        for k in range(3 if ratio else 1):
            response = (y, wy, w)[k]
            for size in range(len(SIZES)):
                tree = grow_plain(space, table, response, by, LIMITS[size], OWN_ALPHA)
                if size == 0:
                    tree = best_tree(tree, space, table, X, response, by, folds[k])
                of_grid = find_leaves(tree, grid)
                for point, leaf in enumerate(of_grid):
                    if k == 2:
                        out[4, size, point] /= tree.nodes[leaf].mean
                    else:  # ARV, or the numerator of M(Pa)
                        out[4 if k else 0, size, point] = tree.nodes[leaf].mean
                if k == 0:
                    refit_leaves(tree, X, y, w, ones, grid, of_grid, out[1:4, size])
    return predicted


@compiled
def refit_leaves(
    tree: Tree,
    X: Floats,
    y: Floats,
    w: Floats,
    ones: Floats,
    grid: Floats,
    of_grid: Ints,
    out: Floats,
) -> None:
    """Predict with weighted means, unweighted lines and weighted lines in the leaves."""
    of_rows = find_leaves(tree, X)
    means = fit_lines(tree.nodes, of_rows, np.empty((len(y), 0)), y, w, False)
    plain = fit_lines(tree.nodes, of_rows, X, y, ones, False)
    lines = fit_lines(tree.nodes, of_rows, X, y, w, False)
    for point, leaf in enumerate(of_grid):
        out[0, point] = means[leaf, 0]
        out[1, point] = line_at(plain[leaf], grid[point])
        out[2, point] = line_at(lines[leaf], grid[point])


@compiled
def grow_plain(
    space: Workspace, table: Table, y: Floats, w: Floats, limits: Ints, alpha: float
) -> Tree:
    """A tree with none of the options that go beyond 2006."""
    sample = Sample(y, w, np.empty(0, np.int64), np.empty((len(y), 0)))
    settings = Settings(limits[0], limits[1], CP, 100, 0.0, 1, 0, 0, 0)
    return grow_in(space, table, sample, settings, alpha)


@pasted
def best_tree(
    tree: Tree, space: Workspace, table: Table, X: Floats, y: Floats, w: Floats, folds: Ints
) -> Tree:
    """The smallest subtree whose cross-validated risk is below the least of risk + SE.

    The SE is rpart's, which takes weights for frequencies: larger weights mean less pruning.
    That is why `SurveyTree` does not offer this rule.
    """
    root = tree.nodes[0]
    alphas = typical_alphas(tree, CP * root.deviance)
    if len(alphas) == 1:
        return tree
    risk, squares, kept = np.zeros(len(alphas)), np.zeros(len(alphas)), np.empty(len(w))
    for fold in range(FOLDS):
        share = 0.0
        for row in range(len(w)):
            kept[row] = w[row] * (folds[row] != fold)
            share += kept[row]
        share /= root.weight
        grown = grow_plain(space, table, y, kept, LIMITS[0], CP * root.deviance * share)
        ends = pruned_nodes(grown.nodes, alphas, share)
        for row, leaf in enumerate(find_leaves(grown, X)):
            for k in range(len(alphas) if kept[row] == 0 else 0):
                loss = (y[row] - grown.nodes[ends[leaf, k]].mean) ** 2
                risk[k] += w[row] * loss
                squares[k] += w[row] * loss**2
    bar, chosen = np.inf, 0
    for k in range(len(alphas)):
        bar = min(bar, risk[k] + np.sqrt(max(0.0, squares[k] - risk[k] ** 2 / root.weight)))
    while risk[chosen] > bar:
        chosen += 1
    return prune(tree, alphas[chosen])


@compiled
def typical_alphas(tree: Tree, least: float) -> Floats:
    """From the root up, the geometric mean of the range of alpha in which each subtree is best."""
    alphas, count, upper = np.empty(len(tree.nodes)), 0, np.inf
    while upper > least:
        lower = least
        for node in tree.nodes:
            if node.alpha * SAME_ALPHA < upper:
                lower = max(lower, node.alpha)
        alphas[count], count, upper = np.sqrt(lower * upper), count + 1, lower
    return alphas[:count]
