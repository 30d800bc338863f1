"""How one tree is made from training rows: the growth, then the leaf models."""

from dataclasses import dataclass

import numpy as np

from svytree.inputs import Floats
from svytree.tree.growth import OWN_ALPHA, grow, grow_in
from svytree.tree.lines import fit_lines
from svytree.tree.nodes import Tree
from svytree.tree.predictors import Predictors
from svytree.tree.routing import find_leaves
from svytree.tree.state import Sample, Settings, Workspace, workspace
from svytree.tree.training import Training

MANY_ROWS = 50_000
NO_PSUS = np.empty(0, np.int64)


@dataclass
class Recipe:
    """A `SurveyTree`'s options, checked. Below, `w` is a weight per training row, 0 if left out."""

    settings: Settings
    linear_leaves: bool
    linear_splits: bool
    weighted_growth: bool
    weighted_leaves: bool

    def growth_weights(self, w: Floats) -> Floats:
        return w if self.weighted_growth else np.sign(w)

    def leaf_weights(self, w: Floats) -> Floats:
        return w if self.weighted_leaves else np.sign(w)

    def regressors(self, predictors: Predictors, X: Floats) -> Floats:
        """The columns of X in the leaf models: the numeric ones, or none for means."""
        return predictors.numeric(X) if self.linear_leaves else np.empty((len(X), 0))

    def workspace(self, training: Training, regressors: Floats) -> Workspace:
        # Run as Python, it takes its memory from NumPy, which asks for huge pages.
        n_regressors = regressors.shape[1] * self.linear_splits
        return workspace.py_func(training.table, self.settings.min_leaf, n_regressors)

    def grow(
        self,
        training: Training,
        regressors: Floats,
        w: Floats,
        alpha: float = OWN_ALPHA,
        space: Workspace | None = None,
    ) -> Tree:
        """Grow one tree. A `space` that is used again saves mapping fresh memory each time."""
        psu = training.design.psu_codes.astype(np.int64) if self.settings.min_psus > 1 else NO_PSUS
        if regressors.shape[1] and not self.linear_splits:
            regressors = np.empty((len(w), 0))
        sample = Sample(training.y, self.growth_weights(w), psu, regressors)
        if space is None and len(w) <= MANY_ROWS:
            return grow(training.table, sample, self.settings, alpha)
        space = space or self.workspace(training, regressors)
        return grow_in.py_func(space, training.table, sample, self.settings, alpha)

    def lines(
        self, tree: Tree, X: Floats, regressors: Floats, y: Floats, w: Floats, every_node: bool
    ) -> Floats:
        """The leaf models of a tree grown with these weights, as `svytree.tree.lines` has them."""
        if not regressors.shape[1] and self.weighted_growth == self.weighted_leaves:
            return tree.nodes["mean"].reshape(-1, 1).copy()
        leaves = find_leaves(tree, X)
        return fit_lines(tree.nodes, leaves, regressors, y, self.leaf_weights(w), every_node)
