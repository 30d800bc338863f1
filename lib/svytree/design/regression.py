"""Weighted least squares with design-based standard errors and Wald tests."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import fdtrc, stdtr

from svytree.design.domains import t_multiplier
from svytree.design.variance import between_replicates
from svytree.inputs import Flags, Floats, as_labels, as_numbers, describe, is_number, same_rows

if TYPE_CHECKING:
    from svytree.design.design import Design

MOST_TERMS = 1_000
MOST_CELLS = 10**9


@dataclass(frozen=True, repr=False)
class Regression:
    """What `Design.regression` returns.

    Attributes
    ----------
    table : DataFrame
        A row per term: `estimate`, `se`, `lower`, `upper` and `p_value`.
    covariance : DataFrame
        The design-based covariance matrix of the coefficients.
    df : int
        The design's degrees of freedom, less one for each slope.
    missing : int
        The number of rows left out for want of a response.
    sources : list
        The column of X behind each term.
    """

    table: pd.DataFrame
    covariance: pd.DataFrame
    df: int
    missing: int
    sources: list[Any]

    def wald(self, *names: Any) -> pd.Series:
        """Test that the named terms, or all terms of the named columns, are zero."""
        terms = self.table.index
        if not names or any(name not in terms and name not in self.sources for name in names):
            raise ValueError(f"Name terms or columns of the model ({list(terms)}), not {names}.")
        named = terms.isin(names) | pd.Index(self.sources).isin(names)
        tested = named & self.table.estimate.notna().to_numpy()
        covariance = self.covariance.to_numpy()[np.ix_(tested, tested)]
        return pd.Series(wald_test(self.table.estimate.to_numpy()[tested], covariance, self.df))

    def __repr__(self) -> str:
        return f"{self.table}\n{self.df:,} degrees of freedom; {self.missing:,} responses missing"


def wald_test(estimates: Floats, covariance: Floats, df: int) -> dict[str, float]:
    """The F test that all of `estimates` are zero; NaN if their covariance is singular."""
    statistic, se = np.nan, np.sqrt(np.diag(covariance))
    if se.size and (se > 0).all():
        correlation, t = covariance / np.outer(se, se), estimates / se
        if independent_columns(correlation).all():
            statistic = float(t @ np.linalg.solve(correlation, t)) / t.size
    p_value = fdtrc(se.size, df, statistic) if df > 0 else np.nan
    return {"F": statistic, "terms": se.size, "df": df, "p_value": p_value}


def independent_columns(gram: Floats) -> Flags:
    """Flag the columns that are no combination of earlier ones, from their cross-products."""
    factor = np.zeros_like(gram)
    for j in range(len(gram)):
        rest = gram[j:, j] - factor[j:, :j] @ factor[j, :j]
        if rest[0] > 1e-11 * gram[j, j]:
            factor[j:, j] = rest / np.sqrt(rest[0])
    return np.diag(factor) > 0


def invert(gram: Floats) -> Floats:
    """The inverse of cross-products. Scaling first keeps the columns' units out of the pivoting."""
    units = np.outer(root := np.sqrt(np.diag(gram)), root)
    return np.linalg.inv(gram / units) / units


def model_matrix(X: Any, used: Flags) -> tuple[Floats, list[Any], list[Any]]:
    """The used rows of X as numbers after a column of ones, with each term's name and source."""
    frame = pd.DataFrame(X, copy=False).infer_objects()
    if not isinstance(X, pd.DataFrame) and getattr(X, "name", None) is None:
        frame.columns = [f"x{j}" for j in range(frame.shape[1])]
    terms: list[tuple[Any, Any, Any]] = [("intercept", "intercept", 1.0)]
    for name, column in (frame if used.all() else frame[used]).items():
        if column.dtype.kind in "Mm":
            column = (column - column.min()) / pd.Timedelta(days=1)
        if column.dtype.kind in "fiub" or (
            column.dtype == object and all(map(is_number, column.dropna().unique()))
        ):
            values = as_numbers(column, "X", gaps=True)
            gaps, levels = np.isnan(values), pd.Index([])
            terms.append((name, name, np.where(gaps, 0, values) if gaps.any() else values))
        else:
            codes, levels = as_labels(column, "X", gaps=True)
            gaps = codes < 0
        if len(terms) + levels[1:].size > min(MOST_TERMS, MOST_CELLS / column.size):
            raise ValueError(
                f"{describe(column, 'X')} takes the model to {len(terms) + levels[1:].size:,} "
                f"terms. The limits are {MOST_TERMS:,} terms and {MOST_CELLS:,} rows times terms."
            )
        terms += [(f"{name}: {levels[k]}", name, codes == k) for k in range(1, levels.size)]
        if gaps.any():
            terms.append((f"{name} is missing", name, gaps))
    names, sources, columns = map(list, zip(*terms, strict=True))
    matrix = np.empty((used.sum(), len(terms)), order="F")
    for j, values in enumerate(columns):
        matrix[:, j] = values
    return matrix, names, sources


def centre(matrix: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Centre all columns but the first in place; return the means and the cross-products."""
    means = weights @ matrix / weights.sum()
    means[0] = 0
    # A column that varies only by rounding error is a constant.
    constant = np.ptp(matrix, axis=0) <= 1e-14 * np.abs(means)
    constant[0] = False
    matrix -= means
    matrix[:, constant] = 0
    return means, matrix.T @ (matrix * weights[:, None])


class Fit(NamedTuple):
    """A least-squares fit, in the form that its variance needs."""

    coefficients: Floats  # NaN for redundant columns
    centred: Floats  # the columns that are not redundant
    residuals: Floats
    to_origin: Floats  # turns coefficients of `centred` into `coefficients`
    bread: Floats  # turns the weighted total of centred * residual into the coefficients' error


def least_squares(matrix: Floats, y: Floats, weights: Floats) -> Fit:
    """Fit a matrix whose first column is ones. Overwrites `matrix`."""
    means, gram = centre(matrix, weights)
    kept = independent_columns(gram)
    matrix, inverse = matrix if kept.all() else matrix[:, kept], invert(gram[kept][:, kept])
    level = weights @ y / weights.sum()
    slopes = inverse @ ((weights * (y - level)) @ matrix)
    residuals = y - level - matrix @ slopes
    slopes[0] += level
    to_origin = np.eye(kept.size)[:, kept]
    to_origin[0] -= means[kept]
    to_origin[~kept] = np.nan
    return Fit(to_origin @ slopes, matrix, residuals, to_origin, to_origin @ inverse)


def coefficient_covariance(design: "Design", fit: Fit) -> Floats:
    """By linearisation, or by fitting again with each replicate's weights."""
    if design.replicate_weights is None:
        return fit.bread @ design.covariance(fit.centred * fit.residuals[:, None]) @ fit.bread.T
    shifts = np.full((design.replicate_scale.size, fit.centred.shape[1]), np.nan)
    for r, replicate in enumerate(design.replicate_weights.T):
        weighted = fit.centred.T * replicate
        if independent_columns(gram := weighted @ fit.centred).all():
            shifts[r] = invert(gram) @ (weighted @ fit.residuals)
    spread = between_replicates(shifts, design.replicate_scale).covariance()
    return fit.to_origin @ spread @ fit.to_origin.T


def responding(design: "Design", X: Any, y: Any) -> tuple["Design", Flags, Floats]:
    """The design, flags and responses of the rows that have a response and some weight."""
    same_rows(design=design, X=X, y=y)
    values = as_numbers(y, "y", gaps=True)
    used = (design.weights > 0) & ~np.isnan(values)
    if not used.any():
        raise ValueError(f"{describe(y, 'y')} is missing in every row that has any weight.")
    return design if used.all() else design.subset(used), used, values[used]


def regress(design: "Design", X: Any, y: Any, level: float) -> Regression:
    """The fit behind `Design.regression`."""
    domain, used, values = responding(design, X, y)
    matrix, names, sources = model_matrix(X, used)
    fit = least_squares(matrix, values, domain.weights)
    estimate, covariance = fit.coefficients, coefficient_covariance(domain, fit)
    df = max(domain.df + 1 - int(np.isfinite(estimate).sum()), 0)
    if domain.domain_df(domain.psu_strata.size) == 0:
        covariance[:] = np.nan
    with np.errstate(divide="ignore", invalid="ignore"):
        se = np.sqrt(np.maximum(np.diag(covariance), 0))
        p_value = 2 * stdtr(df or np.nan, -np.abs(estimate / se))
    reach = t_multiplier(df, level) * se
    table = {"estimate": estimate, "se": se, "lower": estimate - reach, "upper": estimate + reach}
    return Regression(
        table=pd.DataFrame(table | {"p_value": p_value}, names),
        covariance=pd.DataFrame(covariance, names, names),
        df=df,
        missing=int(np.count_nonzero(design.weights) - used.sum()),
        sources=sources,
    )
