"""The table of leaves: who is in each, its mean, and an interval that covers."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from svytree.design import Design, as_design
from svytree.design.domains import t_multiplier
from svytree.design.regression import least_squares, responding
from svytree.design.variance import one_per_row
from svytree.inputs import Floats, Ints
from svytree.tree.intervals import (
    RARE_VALUES_FRESH,
    RARE_VALUES_TRAINING,
    leaf_errors,
    selection_factor,
)
from svytree.tree.nodes import leaf_numbers
from svytree.tree.routing import find_leaves
from svytree.tree.rules import leaf_rules
from svytree.tree.table import as_matrix

if TYPE_CHECKING:
    from svytree.tree.estimator import SurveyTree

COUNTS = ["rows", "psus", "population"]


def leaf_table(model: "SurveyTree", estimates: pd.DataFrame, level: float) -> pd.DataFrame:
    """What `SurveyTree.leaves` returns: a row per leaf, indexed as by `apply`.

    ====================== ================================================================
    rule                   The leaf, in words.
    rows, psus, population Its responses, the PSUs they lie in, and the sum of their weights.
    estimate, se, deff     As from ``design.mean(y, by=tree.apply(X))``, so always weighted.
    lower, upper           estimate ± t(df) × widening × se, for the population mean of the
                           units that meet the rule.
    df, widening           Fewer degrees of freedom where a few PSUs hold most of the weight;
                           and the allowance for small or skewed leaves and, on the training
                           rows, for the choice of splits.
    note                   Why a standard error is NaN.
    ====================== ================================================================

    Fresh rows add the count of `missing` responses; for the training rows see `n_missing_`.
    Linear leaves add `intercept`, `slope: x`, ... and `se of intercept`, `se of slope: x`, ...
    These standard errors are linearised and take the splits as given, so for tests on the
    coefficients use fresh rows. A redundant column has NaN for both.

    The intervals are calibrated to cover on average over the leaves, and one at a time. A leaf
    of a few rows may do worse or better than the average. Intervals are symmetric, so a small
    leaf beside an outlier can get one that reaches below zero; `min_psus` prevents such leaves.
    """
    table = estimates.copy()
    reach = t_multiplier(table.df, level) * table.pop("scale")
    after_se = table.columns.get_loc("se") + 1
    table.insert(after_se, "upper", table.estimate + reach)
    table.insert(after_se, "lower", table.estimate - reach)
    table.insert(0, "rule", pd.Series(leaf_rules(model)))
    return table


def training_estimates(model: "SurveyTree") -> pd.DataFrame:
    """The table's numbers from the rows that grew the tree."""
    training = model._training
    assert training is not None  # A pickled tree has no rows, but it has these estimates.
    X = as_matrix(training.table)
    regressors = model._recipe.regressors(model.predictors_, X)
    factor = selection_factor(
        model.tree_, model._recipe, training, X, regressors, model.random_state
    )
    rare_values = RARE_VALUES_TRAINING if model.n_leaves_ > 1 else RARE_VALUES_FRESH
    return _estimates(model, X, training.y, training.design, factor, rare_values)


def fresh_estimates(model: "SurveyTree", X: Any, y: Any, design: Design | None) -> pd.DataFrame:
    """The table's numbers from rows whose PSUs had no part in growing the tree."""
    if X is None or y is None or design is None:
        raise ValueError(
            "For fresh rows give X, y and design together; Design(w) will do for weights alone."
        )
    domain, used, values = responding(as_design(design, X=X, y=y), X, y)
    matrix = model._encode(X)
    table = _estimates(model, matrix[used], values, domain, 1.0, RARE_VALUES_FRESH)
    silent = find_leaves(model.tree_, matrix[~used & (design.weights > 0)])
    table["missing"] = np.bincount(silent, minlength=len(model.tree_.nodes))[table.index]
    return table


def _estimates(
    model: "SurveyTree", X: Floats, y: Floats, design: Design, selection: float, rare_values: int
) -> pd.DataFrame:
    numbers, leaves = leaf_numbers(model.tree_), find_leaves(model.tree_, X)
    means = design.mean(y, by=leaves).reindex(numbers)
    errors = leaf_errors(model.tree_, leaves, y, design.weights, design)
    se = means.se.to_numpy()
    # No rare value can have been missed in a census.
    unsampled = np.bincount(
        leaves, design.weights * (1 - design.sampling_fractions), numbers[-1] + 1
    )
    unsampled_share = unsampled[numbers] / means.population.to_numpy()
    scale = selection * errors.guarded(se, rare_values * unsampled_share)
    with np.errstate(divide="ignore", invalid="ignore"):
        widening = scale / se  # infinite in a leaf whose responses are all alike
    columns = {name: np.nan_to_num(means[name].to_numpy()) for name in COUNTS} | {
        "estimate": means.estimate.to_numpy(),
        "se": se,
        "deff": means.deff.to_numpy(),
        "df": np.minimum(np.maximum(errors.effective_psus - 1, 1), means.df.to_numpy()),
        "widening": widening,
        "scale": scale,
        "note": means.note.fillna("no responses").to_numpy(),
    }
    columns["rows"], columns["psus"] = columns["rows"].astype(int), columns["psus"].astype(int)
    if model._recipe.linear_leaves:
        columns |= _coefficients(model, X, y, design, np.searchsorted(numbers, leaves), means)
    return pd.DataFrame(columns, pd.Index(numbers, name="leaf"))


def _coefficients(
    model: "SurveyTree", X: Floats, y: Floats, design: Design, leaves: Ints, means: pd.DataFrame
) -> dict[str, Floats]:
    """Each leaf's weighted least-squares fit. As in the tree, a gap is the leaf's mean."""
    predictors, w = model.predictors_, design.weights
    names = ["intercept"] + [
        f"slope: {n}" for n in np.array(predictors.names)[predictors.levels == 0]
    ]
    regressors = predictors.numeric(X)
    coefficients = np.full((len(means), len(names)), np.nan)
    influence = np.zeros((len(names), y.size))
    for leaf, rows in pd.Series(leaves).groupby(leaves).indices.items():
        x, gaps = np.nan_to_num(regressors[rows]), np.isnan(regressors[rows])
        x += gaps * (w[rows] @ x / np.maximum(w[rows] @ ~gaps, np.finfo(float).tiny))
        fit = least_squares(np.column_stack([np.ones(rows.size), x]), y[rows], w[rows])
        coefficients[leaf] = fit.coefficients
        influence[:, rows] = np.nan_to_num(fit.bread) @ (fit.centred.T * fit.residuals)
    se = np.sqrt([design.variance(one_per_row(u, leaves, len(means))) for u in influence]).T
    # With no more PSUs than coefficients, the fit can absorb what the PSUs have in common.
    fitted = np.isfinite(coefficients)
    se[~fitted | (means.psus.to_numpy() <= fitted.sum(axis=1))[:, None]] = np.nan
    columns: dict[str, Floats] = {}
    for j, name in enumerate(names):
        columns |= {name: coefficients[:, j], f"se of {name}": se[:, j]}
    return columns
