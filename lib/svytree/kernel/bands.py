"""Design-based standard errors of a smooth curve or a density, point by point."""

from collections.abc import Callable

import numpy as np

from svytree.design import Design
from svytree.inputs import Floats, Ints, read_only
from svytree.kernel.cells import count_below
from svytree.kernel.local import Fits
from svytree.kernel.shapes import bell, compiled, epanechnikov, reach

BLOCK = 8_000_000  # sums held at once
# From the sums of `add_scores` to, for each point: the variance, and the sums over PSUs of their
# squared totals, of their a**2, and of the squares of those.
Measure = Callable[[Floats], list[Floats]]


def standard_errors(
    design: Design, x: Floats, y: Floats, grid: Floats, h: float, gaussian: bool, fits: Fits
) -> tuple[Floats, Floats]:
    """Linearised standard errors and their degrees of freedom. For a density `y` is empty.

    A curve's estimate is a sum of a * y over rows, and its error is that of the total of
    a * residual. A density times h is a mean of K(u).
    """
    w, replicated = design.weights, design.replicate_weights is not None
    groups: Ints
    if replicated:  # calibration makes a replicate treat the rows of one PSU differently
        groups, spread = np.arange(w.size), spread_of_replicates
    elif design.clustered:
        groups, spread = design.psu_codes, spread_of_psus
    else:
        groups, spread = design.psu_strata, spread_of_rows
    size, layers = groups.max() + 1, 5 if spread is spread_of_rows else 2
    measure = spread(design, centre=not y.size)
    polynomials = np.vstack([fits.knots, fits.coefficients, fits.levers])
    rows = read_only(x), read_only(y), read_only(w), read_only(groups)
    found, step = np.empty((4, grid.size)), max(BLOCK // (layers * size), 8)
    for start in range(0, grid.size, step):
        part = slice(start, start + step)
        sums = np.zeros((layers, size, grid[part].size))
        add_scores(*rows, grid[part], h, gaussian, polynomials[:, part].copy(), sums)
        found[:, part] = measure(sums)
    variance, residue, whole, fourth = found
    # Satterthwaite's count of the PSUs that carry the window; none if no residuals are left.
    whole[residue <= (1e-18 * np.mean(y**2) if y.size else 0) * whole] = np.nan
    effective = whole**2 / fourth
    # A density's error is seen in the PSUs outside the window too; a curve's is not.
    df = np.minimum(np.maximum(effective - 1, 1), design.df)
    known = (df > 0) & (effective > (1.05 if y.size else 0))
    return np.where(known, np.sqrt(variance), np.nan), np.where(known, df, np.nan)


def spread_of_psus(design: Design, centre: bool) -> Measure:
    """For sums by PSU. `centre` takes from each its share of the whole, as a mean needs."""
    shares = np.bincount(design.psu_codes, design.weights) / design.weights.sum()

    def measure(sums: Floats) -> list[Floats]:
        totals, squares = sums
        if centre:
            totals -= np.outer(shares, totals.sum(axis=0))
        return [design.variance_of_psu_totals(totals), *sizes(totals, squares)]

    return measure


def spread_of_replicates(design: Design, centre: bool) -> Measure:
    """For sums by row, which replicate weights need."""

    def measure(sums: Floats) -> list[Floats]:
        sums /= design.weights[:, None]
        if centre:
            sums[0] -= np.average(sums[0], axis=0, weights=design.weights)
        return [design.variance(sums[0]), *sizes(*map(design.psu_totals, sums))]

    return measure


def spread_of_rows(design: Design, centre: bool) -> Measure:
    """For sums by stratum, when each row is a PSU: a total per row and point would be too many.

    A stratum of m rows whose totals have variance s**2 adds as much to the design's variance as
    one whose first row has the total s * sqrt(m), and the rest zero. That row stands in for all.
    """
    strata, w = design.psu_strata, design.weights
    first = np.zeros(w.size, dtype=bool)
    first[np.unique(strata, return_index=True)[1]] = True
    stand_ins, m = design.subset(first), design.sampled_psus[:, None]
    shares, squared_shares = (np.bincount(strata, (w / w.sum()) ** k)[:, None] for k in (1, 2))

    def measure(sums: Floats) -> list[Floats]:
        totals, squares, squared_totals, fourth, weighted_totals = sums
        if centre:
            mean = totals.sum(axis=0)
            squared_totals += mean * (mean * squared_shares - 2 * weighted_totals / w.sum())
            totals -= mean * shares
        # A lonely row has no mean to be compared with, so it is measured from zero.
        scaled = (m * squared_totals - (m > 1) * totals**2) / np.maximum(m - 1, 1)
        variance = stand_ins.variance_of_psu_totals(np.sqrt(scaled.clip(0))[stand_ins.psu_strata])
        return [variance, squared_totals.sum(axis=0), squares.sum(axis=0), fourth.sum(axis=0)]

    return measure


def sizes(totals: Floats, squares: Floats) -> list[Floats]:
    """The last three results of a `Measure`, from sums by PSU."""
    residue, fourth = (np.einsum("jg,jg->g", each, each) for each in (totals, squares))
    return [residue, squares.sum(axis=0), fourth]


@compiled
def add_scores(
    x: Floats,
    y: Floats,
    w: Floats,
    group: Ints,
    grid: Floats,
    h: float,
    gaussian: bool,
    polynomials: Floats,
    sums: Floats,
) -> None:
    """Add up t = a * residual and a**2 by group and grid point; with no y, the residual is one.

    If `sums` has five layers, the others get t**2, a**4 and w * t.
    """
    squares, scores = np.empty(grid.size), np.empty(grid.size)
    per_h, width, p = 1 / h, reach(gaussian) * h, polynomials
    for i in range(x.size):
        if x[i] + width < grid[0] or x[i] - width > grid[-1]:
            continue
        first = count_below(grid, np.nextafter(x[i] - width, -np.inf), 0)
        last = count_below(grid, x[i] + width, first)
        j, xi, wi, height = group[i], x[i], w[i], y[i] if y.size else 1.0
        points = range(np.uint64(first), np.uint64(last))
        for g in points:
            u = (xi - grid[g]) * per_h
            d0, d1, d2 = (xi - p[0, g]) * per_h, (xi - p[1, g]) * per_h, (xi - p[2, g]) * per_h
            fitted = p[3, g] + d0 * (p[4, g] + d1 * (p[5, g] + d2 * p[6, g]))
            lever = p[7, g] + d0 * (p[8, g] + d1 * (p[9, g] + d2 * p[10, g]))
            a = wi * lever * (bell(u) if gaussian else epanechnikov(u))
            squares[g], scores[g] = a * a, a * (height - fitted)
        for g in points:
            sums[0, j, g] += scores[g]
            sums[1, j, g] += squares[g]
        if len(sums) > 2:
            for g in points:
                sums[2, j, g] += scores[g] ** 2
                sums[3, j, g] += squares[g] ** 2
                sums[4, j, g] += wi * scores[g]
