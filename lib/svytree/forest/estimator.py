"""`SurveyForest`: groves, a trend and their blend as a scikit-learn estimator."""

import math
from typing import Any, Self

import numpy as np
import pandas as pd

from svytree.design import Design
from svytree.forest.blending import blend_and_check
from svytree.forest.candidates import MANY_ROWS, grow_candidates
from svytree.forest.groves import Ground
from svytree.inputs import Floats, one_of, real_number, whole_number, yes_or_no
from svytree.tree.estimator import SurveyRegressor
from svytree.tree.state import Settings
from svytree.tree.training import prepare

MOST_TREES = 10_000
MOST_LEAVES = 2 * 10**8
TRIED_CUTS = 8  # per column, when splits are chosen for lines


class SurveyForest(SurveyRegressor):
    """Trees grown on resamples of the PSUs and averaged. It needs no tuning.

    Each resample draws PSUs within strata. The PSUs that it leaves out, its *out-of-bag* rows,
    judge what was grown on it. By default they decide how to blend four kinds of model:

    - deep trees with mean leaves, for steps and local interactions;
    - deep trees with linear leaves and splits chosen for lines, for smooth surfaces;
    - boosted chains of small trees, for effects that add up over many predictors;
    - one quadratic trend, which stands alone unless the trees beat it.

    The predictors, the design and missing responses are taken as in `SurveyTree`. In a line, a
    gap counts as the column's mean; in the trend, an unseen category gets no shift. A number
    beyond the range seen in training counts as the end of that range, and predictions stay within
    the range of the training responses.

    Parameters
    ----------
    n_trees : int, optional
        The number of resamples for the deep trees, at most 10,000. By default 50, or 20 beyond
        20,000 rows. The chains and the trend leave out each of 10 folds of PSUs in turn, or of 5
        beyond 20,000 rows.
    leaf : {"blend", "mean", "linear"}
        The blend, or one kind of deep tree alone. Lines use the four most important numeric
        columns.
    min_leaf : int, optional
        The fewest distinct rows in a leaf. By default the larger of 2 and √n / 25. Linear leaves
        have at least 8.
    random_state : int, Generator or None
    shrink : bool
        Whether deep trees draw each node towards its parent, the more so the weaker the split, by
        an amount chosen out of bag; and whether trees are shifted so that their out-of-bag
        residuals have a weighted mean of zero. ``leaf="mean", shrink=False`` is the classical
        random forest.
    column_share : float
        The share of the columns, rounded up, that each node of a deep tree tries.
    min_split, max_depth, min_effective, min_psus
        As in `SurveyTree`. They apply to each tree, within its resample.
    n_jobs : int, optional
        Threads, or -1 for one per core. The result does not depend on it.

    Attributes
    ----------
    oob_error_, oob_se_ : float
        The weighted mean squared error of predicting new PSUs, and its standard error (NaN if the
        design gives none). Each PSU is predicted by trees and shares chosen without it.
    blend_ : DataFrame
        A row per candidate, with its own out-of-bag `error` and its `share`. The `level` is the
        strength of shrinkage, or a chain's length. Shares need not add up to exactly one.
    feature_importances_ : ndarray
        Each column's share of the fall in deviance in the mean-leaf trees, as far as out-of-bag
        rows confirm it. A useless column scores about zero, however many values it has.
    n_missing_ : int

    Notes
    -----
    It needs two PSUs, and many more to choose well. `n_trees` times rows over `min_leaf` may be
    200 million. A fitted forest keeps no rows, but small leaves and the ranges of the columns say
    much about individuals: it is not safe to publish.

    Examples
    --------
    >>> x = np.linspace(0, 1, 200).reshape(-1, 1)
    >>> y = x[:, 0] ** 2 + (x[:, 0] > 0.5)
    >>> design = Design(1 + x[:, 0], psu=np.arange(200) % 40)
    >>> SurveyForest().fit(x, y, design=design).predict([[0.3], [0.9]]).round(1).tolist()
    [0.1, 1.8]
    """

    def __init__(
        self,
        n_trees: int | None = None,
        leaf: str = "blend",
        min_leaf: int | None = None,
        random_state: Any = 0,
        *,
        shrink: bool = True,
        column_share: float = 0.7,
        min_split: int = 2,
        max_depth: int = 100,
        min_effective: float = 0.0,
        min_psus: int = 1,
        n_jobs: int | None = None,
    ) -> None:
        self.n_trees = n_trees
        self.leaf = leaf
        self.min_leaf = min_leaf
        self.random_state = random_state
        self.shrink = shrink
        self.column_share = column_share
        self.min_split = min_split
        self.max_depth = max_depth
        self.min_effective = min_effective
        self.min_psus = min_psus
        self.n_jobs = n_jobs

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, design: Design | None = None
    ) -> Self:
        """Grow the forest. Give `design` or `sample_weight`; with neither, weights are equal."""
        predictors, matrix, training = prepare(X, y, sample_weight, design)
        design, leaf = training.design, one_of(self.leaf, ("blend", "mean", "linear"), "leaf")
        n_trees, n_folds = (20, 5) if len(matrix) > MANY_ROWS else (50, 10)
        if self.n_trees is not None:
            n_trees = whole_number(self.n_trees, "n_trees", 1, MOST_TREES)
        settings = self._settings(*matrix.shape)
        if len(design.psu_strata) < 2:
            raise ValueError("A forest resamples PSUs, so it needs two: this is one sample unit.")
        if n_trees * (len(matrix) // settings.min_leaf) > MOST_LEAVES:
            raise ValueError("The forest could have over 200 million leaves: raise min_leaf.")

        w, psu = design.weights / design.weights.mean(), design.psu_codes.astype(np.int64)
        low, high = training.y.min(), training.y.max()
        centre, scale = low + np.average(training.y - low, weights=w), (high - low) or 1.0
        y = (training.y - centre) / scale
        rng = np.random.default_rng(self.random_state)
        folds, seeds = design.folds(n_folds, rng), rng.integers(2**31, size=n_trees)
        ground = Ground(
            training, np.ascontiguousarray(matrix), y, w, psu, seeds, folds, self.n_jobs
        )

        shrink = yes_or_no(self.shrink, "shrink")
        models, gains = grow_candidates(ground, settings, leaf, shrink)
        candidates = np.hstack([model.out_of_bag for model in models.values()])
        names = np.array([name for name, model in models.items() for _ in model.levels])
        levels = np.concatenate([model.levels for model in models.values()])
        # Weights can do little inside a small leaf, so trees keep some of the sample's bias. The
        # weighted mean of their out-of-bag residuals measures it.
        lifted = (names != "trend") & shrink
        lifts = ground.mean(y[:, None] - candidates) * lifted
        candidates += lifts
        shares, predicted = blend_and_check(candidates, y, w, psu, folds, "trend" in models)
        errors = scale**2 * ground.errors(candidates)
        self.blend_ = pd.DataFrame(
            {"model": names, "level": levels, "error": errors, "share": shares}
        )
        self._parts = [
            model.harvest(own)
            for name, model in models.items()
            if (own := shares[names == name]).any()
        ]
        self.oob_error_, self.oob_se_ = mean_and_se((scale * (y - predicted)) ** 2, design)
        gains = gains.clip(0)
        self.feature_importances_ = gains / gains.sum() if gains.any() else gains
        self._units, self._range = (centre + scale * (lifts @ shares), scale), (low, high)
        self.predictors_, self.n_missing_ = predictors, training.n_missing
        return self

    def _settings(self, n: int, p: int) -> Settings:
        min_leaf = max(2, round(n**0.5 / 25)) if self.min_leaf is None else self.min_leaf
        share = real_number(self.column_share, "column_share", 0, 1)
        tried = max(1, math.ceil(share * p - 1e-9))
        return self._limits(min_leaf, 0.0)._replace(tried_columns=tried, tried_cuts=TRIED_CUTS)

    def predict(self, X: Any) -> Floats:
        """The estimate of the population regression at each row. Columns are matched by name."""
        matrix = np.ascontiguousarray(self._encode(X))
        total = sum((part.predict(matrix) for part in self._parts), np.zeros(len(matrix)))
        centre, scale = self._units
        return np.clip(centre + scale * total, *self._range)


def mean_and_se(losses: Floats, design: Design) -> tuple[float, float]:
    """The weighted mean of the losses that are known, and its standard error if there is one."""
    known = ~np.isnan(losses)
    weight = design.weights @ known
    mean = float(design.weights[known] @ losses[known] / weight)
    if np.ptp(design.psu_codes[known]) == 0:
        return mean, math.nan
    try:
        scores = np.where(known, losses - mean, 0.0) / weight
        return mean, math.sqrt(design.with_replacement().variance(scores)[0])
    except ValueError:  # a stratum with one PSU
        return mean, math.nan
