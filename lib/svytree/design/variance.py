"""The one variance routine.

Every design's covariance matrix has the form sum_r c_r d_r d_r', for some deviations d_r and
coefficients c_r. `Spread` holds those; strata and replicate weights differ only in what they are.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from svytree.design.units import Units
from svytree.inputs import Floats, Ints

SMALL = 10_000  # With no more cells than this, building a sparse array costs more than it saves.


class Spread(NamedTuple):
    """Blocks of (coefficients, deviations), the deviations dense or sparse."""

    blocks: list[tuple[Floats, Any]]

    def variance(self) -> Floats:
        """The variance of each column."""
        return np.maximum(sum(c @ (d * d) for c, d in self.blocks), 0)

    def covariance(self) -> Floats:
        """The covariance matrix of the columns."""
        return np.asarray(sum(dense(d.T @ (d * c[:, None])) for c, d in self.blocks))


def dense(matrix: Any) -> Floats:
    """A NumPy array, from one or from a sparse array."""
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def one_per_row(values: Floats, columns: Ints, width: int) -> sparse.csr_array:
    """A sparse array whose row i holds values[i] in column columns[i]."""
    return sparse.csr_array((values, columns, np.arange(values.size + 1)), (values.size, width))


def add_up(matrix: Any, groups: Ints, size: int, weights: Floats | None = None) -> Any:
    """Weighted sums of the rows of a dense or sparse array, by group."""
    weights, width = np.ones(groups.size) if weights is None else weights, matrix.shape[1]
    if not sparse.issparse(matrix) and size == 1:
        return weights[None] @ matrix
    if not sparse.issparse(matrix) and matrix.size <= SMALL:
        cells = (groups[:, None] * width + np.arange(width)).ravel()
        sums = np.bincount(cells, (matrix * weights[:, None]).ravel(), size * width)
        return sums.reshape(size, width)
    adder = one_per_row(weights, groups, size).T
    return (adder.tocsr() if sparse.issparse(matrix) else adder) @ matrix


def between_psus(totals: Any, units: Units, lonely_psu: str) -> Spread:
    """The spread of PSU totals about their stratum's mean."""
    factors, strata, sampled = units.factors(lonely_psu), units.psu_strata, units.sampled
    if sparse.issparse(totals) and np.prod(totals.shape) <= max(2 * totals.nnz, SMALL):
        totals = totals.toarray()
    # A lonely PSU has no mean to be compared with, so it is measured from zero.
    shares = (sampled > 1) / sampled
    means = add_up(totals, strata, sampled.size, shares[strata])
    if sparse.issparse(totals):
        # Centring would fill the array, so subtract m * mean**2 from the sum of squares.
        return Spread([(factors[strata], totals), (-factors * sampled, means)])
    # PSUs that a subset has emptied have total zero, one whole mean away from the centre.
    emptied = sampled - np.bincount(strata)
    centres = means if sampled.size == 1 else means[strata]
    return Spread([(factors[strata], totals - centres), (factors * emptied, means)])


def between_replicates(deviations: Floats, scales: Floats) -> Spread:
    """The spread of replicate estimates about the full sample's.

    A replicate with no estimate (NaN: it dropped a whole domain) counts as an average one.
    """
    usable = np.isfinite(deviations)
    with np.errstate(divide="ignore", invalid="ignore"):
        stretch = np.sqrt(scales.sum() / (scales @ usable))
        return Spread([(scales, np.where(usable, deviations, 0) * stretch)])
