"""Choose a tree's size by cross-validation that keeps PSUs whole."""

from typing import Any

import numpy as np

from svytree.inputs import Floats, Ints, read_only
from svytree.threads import in_threads
from svytree.tree.compiled import compiled, lean
from svytree.tree.instructions import look_ahead, prefetch
from svytree.tree.lines import line_at
from svytree.tree.nodes import Tree
from svytree.tree.pruning import pruned_nodes, subtree_sequence
from svytree.tree.recipe import Recipe
from svytree.tree.routing import find_leaves
from svytree.tree.state import Workspace
from svytree.tree.training import Training

RULES = ("min", "1se", "paired")
MOST_SIZES = 200  # a longer sequence of subtrees is thinned, evenly in the logarithm of size
MOST_TOTALS = 2**22  # PSUs x sizes held at once
SAME_ERROR = 1 + 1e-9


def cross_validate(
    tree: Tree,
    recipe: Recipe,
    training: Training,
    X: Floats,
    regressors: Floats,
    fold_of_row: Ints,
    space: Workspace | None,
    n_jobs: int | None,
) -> dict[str, Any]:
    """The columns of `cv_table_`, and `alpha`: a row per subtree, from the root up."""
    design, y, root = training.design, training.y, tree.nodes[0]
    alphas, sizes, deviance = subtree_sequence(tree, recipe.settings.cp * root["deviance"])
    # Each subtree is optimal over a range of alpha, and is tested at that range's geometric mean.
    tested = np.append(np.inf, np.sqrt(alphas[1:]) * np.sqrt(alphas[:-1]))
    if len(sizes) > MOST_SIZES:
        kept = np.unique(np.searchsorted(sizes, np.geomspace(1, sizes[-1], MOST_SIZES).round()))
        alphas, sizes, deviance, tested = alphas[kept], sizes[kept], deviance[kept], tested[kept]

    w = recipe.growth_weights(design.weights)
    shares, psu = w / root["weight"], design.psu_codes
    psu_shares = np.bincount(psu, shares)

    def leave_out(fold: int) -> tuple[Any, ...]:
        held_out = np.flatnonzero(fold_of_row == fold)
        kept_weights, kept_share = design.weights.copy(), max(1 - shares[held_out].sum(), 1e-16)
        kept_weights[held_out] = 0.0
        grown = recipe.grow(training, regressors, kept_weights, tested[-1] * kept_share, space)
        lines = recipe.lines(grown, X, regressors, y, kept_weights, every_node=True)
        leaves = find_leaves(grown, take_rows(read_only(X), held_out))
        return grown.nodes, lines, held_out, leaves, kept_share

    folds = list(in_threads(leave_out, fold_of_row.max() + 1, n_jobs))

    def held_out_errors(candidates: Any) -> tuple[Floats, Floats]:
        """Each candidate's mean squared error, and what each PSU adds to its sampling error."""
        totals = np.zeros((len(psu_shares), len(tested[candidates])))
        for nodes, lines, held_out, leaves, share in folds:
            ends = pruned_nodes(nodes, tested[candidates], share)
            add_losses(totals, ends, lines, held_out, leaves, regressors, y, shares, psu)
        return centre(totals, psu_shares), totals

    width = max(4, MOST_TOTALS // len(psu_shares))
    blocks = [slice(start, start + width) for start in range(0, len(sizes), width)]
    error, se, paired_se = np.empty((3, len(sizes)))
    for block in blocks:
        error[block], totals = held_out_errors(block)
        se[block] = np.sqrt(design.variance_of_psu_totals(totals))
    best = int(np.argmax(error <= error.min() * SAME_ERROR))
    reference = totals[:, [best]] if len(blocks) == 1 else held_out_errors([best])[1]
    for block in blocks:
        totals = totals if len(blocks) == 1 else held_out_errors(block)[1]
        totals -= reference
        paired_se[block] = np.sqrt(design.variance_of_psu_totals(totals))
    return {
        "leaves": sizes,
        "cp": alphas / root["deviance"] if root["deviance"] else np.zeros(1),
        "training_error": deviance / root["weight"],
        "error": error,
        "se": se,
        "paired_se": paired_se,
        "alpha": alphas,
    }


def choose_size(table: dict[str, Any], rule: str) -> int:
    """The row of the smallest subtree whose error is near enough to the least."""
    error = table["error"]
    least = error.min() * SAME_ERROR
    best = np.argmax(error <= least)
    slack = {"min": 0.0, "1se": table["se"][best], "paired": table["paired_se"]}[rule]
    return int(np.argmax(error <= least + slack))


@compiled
def take_rows(X: Floats, rows: Ints) -> Floats:
    """`X[rows]`, for which NumPy takes several times as long."""
    taken = np.empty((X.shape[1], len(rows))).T
    for j in range(X.shape[1]):
        column = X[:, j]
        for i in range(len(rows)):
            look_ahead(column, rows, i)
            taken[i, j] = column[rows[i]]
    return taken


@lean
def add_losses(
    totals: Floats,
    ends: Ints,
    lines: Floats,
    rows: Ints,
    leaves: Ints,
    regressors: Floats,
    y: Floats,
    w: Floats,
    psu: Ints,
) -> None:
    """Add each row's weighted squared errors to its PSU; `ends[leaf]` is its node at each size."""
    for i, row in enumerate(rows):
        look_ahead(y, rows, i)
        look_ahead(w, rows, i)
        look_ahead(psu, rows, i)
        prefetch(totals, psu[rows[min(i + 16, len(rows) - 1)]])
        x, path, out = regressors[row], ends[leaves[i]], totals[psu[row]]
        loss = 0.0
        for k in range(len(out)):
            if len(x) == 0 or k == 0 or path[k] != path[k - 1]:  # only a line is worth a branch
                loss = w[row] * (y[row] - line_at(lines[path[k]], x)) ** 2
            out[k] += loss


@compiled
def centre(totals: Floats, shares: Floats) -> Floats:
    """Return the column sums, and take each row's share of them out of it."""
    sums = np.zeros(totals.shape[1])
    for j in range(len(totals)):
        for k in range(len(sums)):
            sums[k] += totals[j, k]
    for j in range(len(totals)):
        for k in range(len(sums)):
            totals[j, k] -= shares[j] * sums[k]
    return sums
