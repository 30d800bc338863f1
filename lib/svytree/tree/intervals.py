"""How wide a leaf's interval must be, when leaves are small and the same rows chose them.

The textbook interval fails twice. A small leaf of a skewed response has often missed its rare
large values, and then both its mean and its standard error are too low. And a tree keeps the
splits that look strongest, which favours leaves whose means are extreme by chance.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from svytree.design import Design
from svytree.design.domains import t_multiplier
from svytree.inputs import Floats, Ints
from svytree.tree.nodes import Tree, leaf_numbers
from svytree.tree.pruning import prune, subtree_sequence
from svytree.tree.recipe import Recipe
from svytree.tree.routing import find_leaves
from svytree.tree.training import Training

FEWEST_HALVES, MOST_HALVES = 4, 20
ENOUGH_LEAVES, ENOUGH_ROWS = 300, 10**6  # summed over the half-samples; either ends the work
# Set by simulation. Splits tend to cut rare values away, so a leaf's own rows lack more of them.
RARE_VALUES_FRESH, RARE_VALUES_TRAINING = 1, 3
TINY = 1e-200  # turns 0 / 0 into 0


class LeafErrors(NamedTuple):
    """For each leaf, from left to right; a leaf with no rows has mean NaN."""

    mean: Floats
    se: Floats
    tail: Floats  # how far one more rare value would move the mean
    parts: Any  # PSUs by leaves: what each PSU adds to the error of the mean, in some unit
    effective_psus: Floats

    def guarded(self, se: Floats, rare_values: Floats) -> Floats:
        """`se` with room for rare values that the leaf missed, and for its skewness.

        Both allowances vanish as the leaf grows. The second is, to the nearest whole number, the
        term in squared skewness of the Edgeworth expansion for a 95% t interval.
        """
        squares = self.parts**2
        skew = (squares * self.parts).sum(axis=0) / (squares.sum(axis=0) ** 1.5 + TINY)
        return np.sqrt(se**2 + rare_values * self.tail**2) * (1 + skew**2)


def leaf_errors(tree: Tree, leaves: Ints, y: Floats, w: Floats, design: Design) -> LeafErrors:
    """Summarise the rows that end at the nodes `leaves`; those with w = 0 are absent."""
    numbers = leaf_numbers(tree)
    leaves, size = (np.cumsum(tree.nodes["left"] == tree.nodes["right"]) - 1)[leaves], numbers.size

    def add(terms: Floats) -> Any:
        return np.bincount(leaves, terms, size)

    weight = add(w)
    shares = w / (weight + TINY)[leaves]
    mean = add(shares * y)
    residuals = np.where(w > 0, y - mean[leaves], 0)
    unit = np.abs(residuals).max() or 1.0  # keeps fourth powers inside float64
    residuals /= unit
    parts = design.domain_totals(shares * residuals, leaves, size)
    by_row = by_psu = add(shares**2)
    if design.clustered:
        by_psu = (design.domain_totals(shares, leaves, size) ** 2).sum(axis=0)

    # The size of a rare residual is judged from the leaf's whole parent, which has seen more.
    squares, moments = residuals**2, np.zeros((len(tree.nodes), 2))
    moments[numbers, 0], moments[numbers, 1] = add(w * squares), add(w * squares**2)
    parents = np.maximum(tree.nodes["parent"], 0)
    for node in range(len(moments) - 1, 0, -1):
        moments[parents[node]] += moments[node]
    second, fourth = moments[parents[numbers]].T

    return LeafErrors(
        mean=np.where(weight > 0, mean, np.nan),
        se=unit * np.sqrt(design.variance_of_psu_totals(parts)),
        tail=unit * np.sqrt(fourth / (second + TINY)) * by_row,
        parts=parts,
        effective_psus=1 / (by_psu + TINY),
    )


def selection_factor(
    tree: Tree, recipe: Recipe, training: Training, X: Floats, regressors: Floats, random_state: Any
) -> float:
    """By how much choosing the splits has inflated the errors of the leaves' means.

    Trees of the same size are grown on halves of the PSUs. If the growing half's errors are
    inflated by kappa and the other half's are not, the standardised gaps between the halves have
    mean square (kappa**2 + 1) / 2.
    """
    n_leaves, design = leaf_numbers(tree).size, training.design.with_replacement()
    if n_leaves == 1 or design.psu_strata.size == 1:
        return 1.0
    rng, recipe = np.random.default_rng(random_state), _for_half_the_rows(recipe, regressors)
    # Half the rows halve the gains. Halving again lets the new trees overshoot the size wanted.
    alpha = tree.nodes["alpha"][tree.nodes["left"] != tree.nodes["right"]].min() / 4
    gaps: dict[bool, list[Floats]] = {True: [], False: []}
    enough = min(ENOUGH_LEAVES // n_leaves, 2 * ENOUGH_ROWS // len(X))
    for _ in range(np.clip(enough, FEWEST_HALVES, MOST_HALVES) // 2):
        half = design.halves(rng)
        weights = design.weights * half, design.weights * ~half
        for pair in weights, weights[::-1]:
            grown = recipe.grow(training, regressors, pair[0], alpha)
            alphas, sizes, _ = subtree_sequence(grown, alpha)
            grown = prune(grown, alphas[np.abs(sizes - n_leaves).argmin()])
            # A chance split gains as much in half the rows, so it must clear the same bar.
            strong = prune(grown, recipe.settings.cp * tree.nodes["deviance"][0])
            cleared = len(strong.nodes) > 1
            grown = strong if cleared else grown
            leaves = find_leaves(grown, X)
            own, other = (leaf_errors(grown, leaves, training.y, w, design) for w in pair)
            scale = np.hypot(_half_scale(own, design.df), _half_scale(other, design.df))
            usable = (scale > 0) & np.isfinite(other.mean)
            gaps[cleared].append((own.mean - other.mean)[usable] / scale[usable])
    # The tree itself cleared that bar, so the halves that did are the ones like it.
    squares = np.concatenate(gaps[True] or gaps[False]) ** 2
    return float(np.sqrt(max(2 * squares.mean() - 1, 1))) if squares.size else 1.0


def _for_half_the_rows(recipe: Recipe, regressors: Floats) -> Recipe:
    old, fewest = recipe.settings, regressors.shape[1] + 2 if recipe.linear_splits else 1
    halved = old._replace(
        min_leaf=max((old.min_leaf + 1) // 2, fewest),
        min_split=(old.min_split + 1) // 2,
        min_effective=old.min_effective / 2,
        min_psus=(old.min_psus + 1) // 2,
    )
    return replace(recipe, settings=halved)


def _half_scale(errors: LeafErrors, most_df: int) -> Floats:
    """A half's standard errors, so enlarged that its fewer PSUs are not mistaken for selection."""
    df = np.clip(np.outer([1, 2], errors.effective_psus) - 1, 1, max(most_df, 1))
    half, whole = t_multiplier(df, 0.95)
    return np.hypot(errors.se, errors.tail) * half / whole
