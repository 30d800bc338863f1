"""`SurveyTree`: the engine as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score

from svytree.design import Design, as_design
from svytree.inputs import Floats, Ints, as_numbers, one_of, real_number, whole_number, yes_or_no
from svytree.tree import leaf_table
from svytree.tree.lines import predict_lines
from svytree.tree.nodes import importance
from svytree.tree.predictors import Predictors
from svytree.tree.pruning import prune
from svytree.tree.recipe import Recipe
from svytree.tree.routing import find_leaves
from svytree.tree.rules import as_text
from svytree.tree.state import Settings
from svytree.tree.training import Training, prepare
from svytree.tree.validation import RULES, choose_size, cross_validate

MODELS = ("mean", "linear")
MOST_REGRESSORS = 200
MOST_ROWS = 2 * 10**9
CP_UNPRUNED, CP_PRUNED = 0.01, 0.001


class SurveyRegressor(RegressorMixin, BaseEstimator):
    """What the tree and the forest share: their limits on growth, and the predictors seen."""

    predictors_: Predictors
    min_split: int
    max_depth: int
    min_effective: float
    min_psus: int

    @property
    def n_features_in_(self) -> int:
        return len(self.predictors_.levels)

    @property
    def feature_names_in_(self) -> Any:
        columns = self.predictors_.columns
        if columns is None or not all(isinstance(name, str) for name in columns):
            raise AttributeError("feature_names_in_ is set by fitting to named columns.")
        return np.array(columns, dtype=object)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The weighted R² of the predictions, over the rows that have a response."""
        w, values = as_design(None, sample_weight, X=X, y=y).weights, as_numbers(y, "y", gaps=True)
        known = ~np.isnan(values)
        return float(r2_score(values[known], self.predict(X)[known], sample_weight=w[known]))

    def __sklearn_is_fitted__(self) -> bool:
        return "predictors_" in self.__dict__

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _limits(self, min_leaf: int, cp: float) -> Settings:
        return Settings(
            whole_number(min_leaf, "min_leaf", 1, MOST_ROWS),
            whole_number(self.min_split, "min_split", 1, MOST_ROWS),
            real_number(cp, "cp", 0, np.inf),
            whole_number(self.max_depth, "max_depth", 0, 1000),
            real_number(self.min_effective, "min_effective", 0, MOST_ROWS),
            whole_number(self.min_psus, "min_psus", 1, MOST_ROWS),
        )

    def _require_fit(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first.")

    def _encode(self, X: Any) -> Floats:
        self._require_fit()
        return self.predictors_.encode(X, type(self).__name__)


class SurveyTree(SurveyRegressor):
    """A regression tree (CART) that respects weights, strata and clusters.

    Splits are exact and cut at midpoints, with ``x < cut`` on the left. Of equal splits the first
    column and the lowest cut win, so neither the order of rows nor the scale of the weights
    matters. Text, boolean and unordered categorical columns are split into subsets; ordered
    categories and dates keep their order.

    At each split, missing values go to the side that fits them better. If the split saw none,
    they go to the side with more weight. A category that never reached the split goes where
    missing values go. Rows with no response are left out as a domain and counted in `n_missing_`.

    Parameters
    ----------
    min_leaf, min_split : int
        The fewest rows in a leaf, and in a node that is split.
    cp : float, optional
        Each split must pay this share of the root's deviance, alone or with those below it.
        By default 0.01 if `prune` is None, as in rpart; otherwise 0.001, which leaves the choice
        of size to cross-validation.
    prune : {"paired", "min", "1se", None}
        Cross-validate, with PSUs kept whole, and keep the smallest tree whose error exceeds the
        least by at most: one standard error of that *difference*; nothing; or the standard error
        of the least. None keeps the tree that `cp` gives.
    leaf : {"mean", "linear"}
        A linear leaf is a least-squares fit on the numeric columns, at most 200 of them. A gap
        counts as the leaf's mean of that column; a constant or redundant column gets no slope.
    random_state : int, Generator or None
        Seeds the folds, and the half-samples behind the intervals of `leaves`.
    split : {"mean", "linear"}
        Choose splits for the fit of means, or of linear leaves. The latter needs
        ``leaf="linear"``, and at least two more rows in each leaf than there are numeric columns.
    weighted_growth, weighted_leaves : bool
        Whether growing (pruning included) and leaf fitting use the weights.
    max_depth : int
        At most 1,000.
    folds : int
        At most 1,000, and no more than there are PSUs.
    min_effective : float
        The least effective size of a leaf, (sum of w)² / sum of w², under the growing weights.
    min_psus : int
        The fewest PSUs in a leaf.
    n_jobs : int, optional
        Threads for the folds, or -1 for one per core. The result does not depend on it.

    Attributes
    ----------
    n_leaves_, n_missing_ : int
    feature_importances_ : ndarray
        Each column's share of the fall in deviance.
    cv_table_ : DataFrame
        A row per subtree: `leaves`, `cp`, `training_error`, the cross-validated mean squared
        `error` with its design-based `se`, the `paired_se` of its difference from the least, and
        which is `chosen`. Beyond 200 subtrees the sizes are thinned. Absent if `prune` is None.
    tree_, lines_
        The nodes, and each leaf's model, as arrays.

    Notes
    -----
    X may have 10,000 columns, 10,000 categories in a column, and two billion cells.

    Examples
    --------
    >>> X = pd.DataFrame({"region": list("NNSSEEWW")})
    >>> y, w = [1, 3, 9, 9, 1, 1, 8, 10], [1, 5, 1, 1, 1, 1, 1, 1]
    >>> tree = SurveyTree(min_leaf=3, min_split=6, prune=None).fit(X, y, sample_weight=w)
    >>> tree.predict(pd.DataFrame({"region": ["E", "S"]})).tolist()
    [2.25, 9.0]
    """

    def __init__(
        self,
        min_leaf: int = 7,
        min_split: int = 20,
        cp: float | None = None,
        prune: str | None = "paired",
        leaf: str = "mean",
        random_state: Any = 0,
        *,
        split: str = "mean",
        weighted_growth: bool = True,
        weighted_leaves: bool = True,
        max_depth: int = 100,
        folds: int = 10,
        min_effective: float = 0.0,
        min_psus: int = 1,
        n_jobs: int | None = None,
    ) -> None:
        self.min_leaf = min_leaf
        self.min_split = min_split
        self.cp = cp
        self.prune = prune
        self.leaf = leaf
        self.random_state = random_state
        self.split = split
        self.weighted_growth = weighted_growth
        self.weighted_leaves = weighted_leaves
        self.max_depth = max_depth
        self.folds = folds
        self.min_effective = min_effective
        self.min_psus = min_psus
        self.n_jobs = n_jobs

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, design: Design | None = None
    ) -> Self:
        """Grow and prune the tree. With no `design` or `sample_weight`, weights are equal."""
        predictors, matrix, training = prepare(X, y, sample_weight, design)
        recipe, w = self._make_recipe(predictors), training.design.weights
        regressors = recipe.regressors(predictors, matrix)
        in_turn = self.prune is not None and self.n_jobs is None  # then folds can share memory
        space = recipe.workspace(training, regressors) if in_turn else None
        tree, table = recipe.grow(training, regressors, w, space=space), None
        if self.prune is not None:
            rule = one_of(self.prune, RULES, "prune, unless None,")
            n_folds = whole_number(self.folds, "folds", 2, 1000)
            if len(tree.nodes) > 1 or len(training.design.psu_strata) > 1:
                folds = training.design.folds(n_folds, self.random_state)
                table = cross_validate(
                    tree, recipe, training, matrix, regressors, folds, space, self.n_jobs
                )
                chosen = choose_size(table, rule)
                table["chosen"] = np.arange(len(table["error"])) == chosen
                tree = prune(tree, table.pop("alpha")[chosen])
        self.lines_ = recipe.lines(tree, matrix, regressors, training.y, w, every_node=False)
        self.tree_, self.predictors_, self.n_missing_ = tree, predictors, training.n_missing
        self._recipe, self._cv_table = recipe, table
        self._training: Training | None = training
        self._estimates: pd.DataFrame | str | None = None
        return self

    def _make_recipe(self, predictors: Predictors) -> Recipe:
        linear_leaves = one_of(self.leaf, MODELS, "leaf") == "linear"
        linear_splits = one_of(self.split, MODELS, "split") == "linear"
        n_numeric = len(predictors.levels) - len(predictors.categories)
        if linear_splits and not linear_leaves:
            raise ValueError("split='linear' chooses splits for linear leaves: set leaf='linear'.")
        if linear_leaves and n_numeric > MOST_REGRESSORS:
            raise ValueError(f"Linear leaves take {MOST_REGRESSORS} columns, not {n_numeric}.")
        default_cp = CP_UNPRUNED if self.prune is None else CP_PRUNED
        settings = self._limits(self.min_leaf, default_cp if self.cp is None else self.cp)
        if linear_splits:
            settings = settings._replace(min_leaf=max(settings.min_leaf, n_numeric + 2))
        weighted_growth = yes_or_no(self.weighted_growth, "weighted_growth")
        weighted_leaves = yes_or_no(self.weighted_leaves, "weighted_leaves")
        return Recipe(settings, linear_leaves, linear_splits, weighted_growth, weighted_leaves)

    def predict(self, X: Any) -> Floats:
        """The estimate of the population regression at each row. Columns are matched by name."""
        matrix = self._encode(X)
        regressors = self._recipe.regressors(self.predictors_, matrix)
        return predict_lines(self.lines_, find_leaves(self.tree_, matrix), regressors)

    def apply(self, X: Any) -> Ints:
        """The leaf of each row, numbered as in the index of `leaves`."""
        matrix = self._encode(X)
        return find_leaves(self.tree_, matrix).astype(np.int64)

    @property
    def n_leaves_(self) -> int:
        return (len(self.tree_.nodes) + 1) // 2

    @property
    def feature_importances_(self) -> Floats:
        gains = importance(self.tree_, self.n_features_in_)
        return gains / gains.sum() if gains.any() else gains

    @property
    def cv_table_(self) -> pd.DataFrame:
        if self._cv_table is None:
            raise AttributeError("cv_table_ needs a pruning rule, and at least two PSUs.")
        return pd.DataFrame(self._cv_table)

    def leaves(
        self, X: Any = None, y: Any = None, *, design: Design | None = None, level: float = 0.95
    ) -> pd.DataFrame:
        """A row per leaf, with its rule, size, estimate and interval: see `leaf_table`.

        Without arguments the estimates come from the training rows, and the intervals are widened
        to allow for those rows having chosen the splits. Fresh rows need no such allowance.
        """
        self._require_fit()
        if X is not None or y is not None or design is not None:
            return leaf_table.leaf_table(
                self, leaf_table.fresh_estimates(self, X, y, design), level
            )
        if self._estimates is None:
            self._estimates = leaf_table.training_estimates(self)
        if isinstance(self._estimates, str):
            raise ValueError(self._estimates)
        return leaf_table.leaf_table(self, self._estimates, level)

    def plot(self, ax: Any = None) -> Any:
        """Draw the tree, and return the matplotlib axes."""
        from svytree.tree.drawing import draw_tree  # matplotlib is slow to import

        self._require_fit()
        return draw_tree(self, ax)

    def plot_cv(self, ax: Any = None) -> Any:
        """Draw the cross-validated error against the tree's size, and return the axes."""
        from svytree.tree.drawing import draw_cv

        self._require_fit()
        return draw_cv(self.cv_table_, ax)

    def __str__(self) -> str:
        return as_text(self) if self.__sklearn_is_fitted__() else repr(self)

    def __getstate__(self) -> dict[str, Any]:
        """A saved tree keeps its leaf table but none of the respondents' rows."""
        if getattr(self, "_training", None) is None:
            return super().__getstate__()
        try:
            self.leaves()
        except ValueError as reason:  # such as a stratum with one PSU; `leaves` will say so
            self._estimates = str(reason)
        return {**super().__getstate__(), "_training": None}
