"""A grove is one kind of model, grown on each of many resamples of the PSUs.

It offers several *levels*: versions of the same trees, from bold to cautious. It predicts each
training row, at every level, from the resamples that left the row's PSU out.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from svytree.forest.shrinkage import add_predictions, borrowing_lines, node_moments, shrunk_lines
from svytree.forest.terms import Terms
from svytree.inputs import Floats, Ints
from svytree.threads import in_threads
from svytree.tree.compiled import compiled
from svytree.tree.growth import OWN_ALPHA, grow, grow_in
from svytree.tree.nodes import Tree
from svytree.tree.routing import find_leaves
from svytree.tree.state import Sample, Settings, Workspace, workspace
from svytree.tree.table import Table
from svytree.tree.training import Training

STAGES = np.array([10, 20, 40, 80])  # a boosted chain's levels: its first so many trees
RATE = 0.3  # the share of each small tree's correction that a chain accepts


@dataclass
class Ground:
    """What every grove of a forest grows on. y is in standard units, and w has mean one."""

    training: Training
    X: Floats
    y: Floats
    w: Floats
    psu: Ints
    seeds: Ints  # one per resample
    folds: Ints  # per row
    n_jobs: int | None

    def mean(self, columns: Floats) -> Floats:
        """The weighted mean of each column, over the rows where it is known."""
        return self.w @ np.nan_to_num(columns) / (self.w @ ~np.isnan(columns))

    def errors(self, predicted: Floats) -> Floats:
        return self.mean((predicted - self.y[:, None]) ** 2)


class Member(NamedTuple):
    """What one resample, or the sample less one fold, gives."""

    trees: list[tuple[Tree, Floats]]  # each with a line per node
    left_out: Ints
    predicted: Floats  # the rows left out x levels
    gains: Floats  # per column


@dataclass
class Grove:
    """The members, and a function that gives a member's trees for a blend of the levels."""

    terms: Terms
    levels: np.ndarray
    members: list[list[tuple[Tree, Floats]]]
    blended: Callable[[list[tuple[Tree, Floats]], Floats], Iterator[tuple[Tree, Floats]]]
    out_of_bag: Floats  # rows x levels; NaN for a row that no resample left out
    gains: Floats

    def harvest(self, shares: Floats) -> "Stand":
        shares = shares / len(self.members)
        return Stand(self.terms, [t for trees in self.members for t in self.blended(trees, shares)])


@dataclass
class Stand:
    """Trees whose predictions are simply added up."""

    terms: Terms
    trees: list[tuple[Tree, Floats]]

    def predict(self, X: Floats) -> Floats:
        terms, total = self.terms(X), np.zeros((len(X), 1))
        for tree, lines in self.trees:
            add_predictions(lines.reshape(len(lines), 1, -1), find_leaves(tree, X), terms, total)
        return total[:, 0]


def grow_members(
    ground: Ground, grow_member: Callable[[int], Member], count: int, levels: int
) -> tuple[list, Floats, Floats]:
    """Call ``grow_member(number)`` in threads, and add up the results in a fixed order."""
    members, gains = [], np.zeros(ground.X.shape[1])
    totals, counts = np.zeros((len(ground.y), levels)), np.zeros((len(ground.y), 1))
    for member in in_threads(grow_member, count, ground.n_jobs):
        members.append(member.trees)
        totals[member.left_out] += member.predicted
        counts[member.left_out] += 1
        gains += member.gains
    return members, totals / np.where(counts > 0, counts, np.nan), gains


def deep_grove(
    ground: Ground, settings: Settings, terms: Terms, levels: Floats, noise: float, borrowed: float
) -> Grove:
    """One unpruned tree per resample, shrunk with bars of `levels` times `noise`."""
    X, y, columns = ground.X, ground.y, terms(ground.X)
    regressors, bars = columns[:, 1:].copy(), levels * noise

    def grow_member(number: int) -> Member:
        seed = int(ground.seeds[number])
        w = ground.w * ground.training.design.resample(seed)
        left_out = np.flatnonzero(w == 0)
        sample = Sample(y, w, ground.psu, regressors)
        tree = grow(ground.training.table, sample, settings._replace(seed=seed), 0.0)
        leaves, its_terms = find_leaves(tree, X.take(left_out, 0)), columns.take(left_out, 0)
        if regressors.shape[1]:
            moments = node_moments(tree.nodes, find_leaves(tree, X), columns, y, w)
            lines, gains = borrowing_lines(tree.nodes, moments, borrowed), np.zeros(X.shape[1])
        else:
            lines = tree.nodes["mean"].reshape(-1, 1).copy()
            moments = node_moments(tree.nodes, leaves, its_terms, y[left_out], ground.w[left_out])
            gains = confirmed_gains(tree, moments[:, 0, 0], moments[:, 0, 1], X.shape[1])
        predicted = np.zeros((len(left_out), len(bars)))
        add_predictions(shrunk_lines(tree.nodes, lines, bars), leaves, its_terms, predicted)
        return Member([(tree, lines)], left_out, predicted, gains)

    def blended(trees: list, shares: Floats) -> Iterator[tuple[Tree, Floats]]:
        return ((tree, shares @ shrunk_lines(tree.nodes, lines, bars)) for tree, lines in trees)

    members, out_of_bag, gains = grow_members(ground, grow_member, len(ground.seeds), len(bars))
    return Grove(terms, levels, members, blended, out_of_bag, gains)


def confirmed_gains(tree: Tree, weight: Floats, total: Floats, n_columns: int) -> Floats:
    """Each column's fall in deviance, as far as the rows left out confirm it.

    A split gains W_left W_right / W times the squared gap between its sides' means. Here one of
    the two gaps is taken from the rows left out, so a split on noise gains nothing on average.
    """
    nodes = tree.nodes
    split = np.flatnonzero((nodes["left"] != nodes["right"]) & (weight > 0))
    left, right = nodes["left"][split], nodes["right"][split]
    seen = (total[left] * weight[right] - total[right] * weight[left]) / weight[split]
    gains = seen * (nodes["mean"][left] - nodes["mean"][right])
    return np.bincount(nodes["feature"][split], gains, n_columns).astype(np.float64)


def boosted_grove(ground: Ground, settings: Settings, terms: Terms) -> Grove:
    """Chains of small trees, each tree fitted to what those before it left unexplained.

    A chain leaves out one fold. It gains more from the extra rows than from a resample's variety.
    """
    X, y, table = ground.X, ground.y, ground.training.table
    no_regressors = np.empty((len(y), 0))

    def grow_member(fold: int) -> Member:
        w, left_out = ground.w * (ground.folds != fold), np.flatnonzero(ground.folds == fold)
        space, residuals = workspace(table, settings.min_leaf, 0), y.copy()
        sample = Sample(residuals, w, ground.psu, no_regressors)
        trees: list[Tree] = []
        predicted = np.empty((len(left_out), len(STAGES)))
        for level, stage in enumerate(STAGES):
            trees += add_links(space, table, sample, settings, X, stage - len(trees))
            predicted[:, level] = y[left_out] - residuals[left_out]
        means = [(tree, tree.nodes["mean"]) for tree in trees]
        return Member(means, left_out, predicted, np.zeros(X.shape[1]))

    def blended(trees: list, shares: Floats) -> Iterator[tuple[Tree, Floats]]:
        by_link = RATE * (np.arange(len(trees))[:, None] < STAGES) @ shares
        return (
            (t, share * means) for (t, means), share in zip(trees, by_link, strict=True) if share
        )

    count = int(ground.folds.max()) + 1
    members, out_of_bag, gains = grow_members(ground, grow_member, count, len(STAGES))
    return Grove(terms, STAGES, members, blended, out_of_bag, gains)


@compiled
def add_links(
    space: Workspace, table: Table, sample: Sample, settings: Settings, X: Floats, count: int
) -> list[Tree]:
    """Grow `count` trees on the residuals, `sample.y`, and take each one's correction from them."""
    trees = []
    for _ in range(count):
        tree = grow_in(space, table, sample, settings, OWN_ALPHA)
        for row, leaf in enumerate(find_leaves(tree, X)):
            sample.y[row] -= RATE * tree.nodes[leaf].mean
        trees.append(tree)
    return trees
