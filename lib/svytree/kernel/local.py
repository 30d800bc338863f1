"""Local polynomial fits: from the kernel sums where that is accurate, from the rows where not."""

from typing import NamedTuple

import numpy as np

from svytree.inputs import Flags, Floats, read_only
from svytree.kernel.cells import (
    TERMS,
    add_moments,
    add_window_sums,
    count_below,
    cut,
    locate,
    tabulate,
)
from svytree.kernel.shapes import bell, compiled, compiled_sums, epanechnikov, reach
from svytree.memory import aligned

NO_RESPONSE = np.empty(0)
SUPPORT = 8.0  # a Gaussian fit must rest on rows within this many bandwidths
TIE = 1e-15  # values of x this close, relatively, differ only by rounding


class Fits(NamedTuple):
    """A polynomial per grid point, in the basis 1, d0, d0 d1, d0 d1 d2; dj = (x - knot j) / h.

    Arrays have a column per grid point. Rows beyond the degree hold zeros.
    """

    mass: Floats  # the sum of w K(u)
    estimate: Floats  # of y - level; NaN where the window cannot support one
    knots: Floats
    coefficients: Floats
    levers: Floats  # the estimate is the sum of w K(u) y times this polynomial

    @classmethod
    def blank(cls, points: int) -> "Fits":
        block = np.zeros((13, points))
        return cls(block[0], block[1], block[2:5], block[5:9], block[9:])


def fit_windows(
    x: Floats, y: Floats, w: Floats, grid: Floats, h: float, gaussian: bool, degree: int
) -> tuple[Fits, float]:
    """The fits on a sorted grid, and the level taken from y. With no y, only the masses."""
    x, y, w = read_only(x), read_only(y), read_only(w)
    few = np.sort(y[:: y.size // 15 + 1])
    level = float(few[few.size // 2]) if y.size else 0.0  # an offset in y must cost no digits
    fits = Fits.blank(grid.size)
    edges = cut(x, grid, h, gaussian)
    doubtful = np.ones(grid.size, dtype=bool)
    if edges.size > 1:
        # The first and last cells take the rows that no window reaches.
        centres = np.concatenate([edges[:1], edges[:-1] / 2 + edges[1:] / 2, edges[-1:]])
        fences, guess = np.append(edges, np.inf), np.zeros(min(16_000, x.size) + 2, np.uint32)
        cells = fences, guess, tabulate(fences, guess)
        terms = TERMS if gaussian or degree == 3 else 8
        moments = aligned(centres.size * 2 * terms).reshape(-1, 2, terms)
        moments.fill(0)
        # Equal weights come as one number repeated, which is passed on as no weights at all.
        unequal = w if w.strides[0] else read_only(NO_RESPONSE)
        add_moments(x, y, unequal, level, cells, centres, h, gaussian, moments)
        if not y.size:
            moments[:, 0] += moments[:, 1]
        sums, bulk = np.zeros((1 + (y.size > 0), 2 * degree + 1, grid.size)), np.zeros(grid.size)
        add_window_sums(moments, centres, grid, h, gaussian, sums, bulk)
        np.maximum(sums[0, 0], 0, out=fits.mass)
        if not y.size:
            return fits, level
        if gaussian:
            bulk += 1e-9 * moments[:, 0, 0].sum()  # what the tails left out could hold
        radius = min((edges[-1] - edges[0]) / h, 1.0)
        fit_from_sums(sums, bulk, radius, grid, doubtful, *fits[1:])
        if not doubtful.any():
            return fits, level
        marks = np.zeros(centres.size + 1, np.intp)
        np.add.at(marks, edges.searchsorted(grid[doubtful] - reach(gaussian) * h), 1)
        np.add.at(marks, edges.searchsorted(grid[doubtful] + reach(gaussian) * h, "right") + 1, -1)
        locate(x, cells, False, found := np.empty(x.size, np.uint32))
        rows = np.flatnonzero((marks.cumsum() > 0)[found])
        x, y, w = x[rows], y[rows], w[rows]
    values, groups = np.unique(x, return_inverse=True)
    weights = np.bincount(groups, w).astype(float)
    totals = np.bincount(groups, w * (y - level)).astype(float) if y.size else 0 * weights
    fit_from_rows(values, totals, weights, grid, h, gaussian, degree, doubtful, *fits)
    return fits, level


@compiled
def solve(system: Floats, size: int) -> None:
    """Gauss-Jordan elimination in place, for two right-hand sides; pivots stay on the diagonal."""
    for j in range(size):
        per_pivot = 1 / system[j, j]
        for k in range(j + 1, size + 2):
            system[j, k] *= per_pivot
            for row in range(size):
                if row != j:
                    system[row, k] -= system[row, j] * system[j, k]


@compiled
def fit_from_sums(
    sums: Floats,
    bulk: Floats,
    radius: float,
    grid: Floats,
    doubtful: Flags,
    estimate: Floats,
    knots: Floats,
    coefficients: Floats,
    levers: Floats,
) -> None:
    """Solve the normal equations, and flag those where rounding could reach the tenth digit."""
    size = sums.shape[1] // 2 + 1
    system = np.empty((size, size + 2))
    for g in range(grid.size):
        for j in range(size):
            for k in range(size):
                system[j, k] = sums[0, j + k, g]
            system[j, size], system[j, size + 1] = sums[1, j, g], j == 0
        solve(system, size)
        least, sound = 1e-4 * bulk[g], True
        for j in range(size):
            sound &= system[j, j] > least
            least *= radius * radius / 3
            coefficients[j, g], levers[j, g] = system[j, size], system[j, size + 1]
        # A large lever means extrapolation, which magnifies the rounding too.
        doubtful[g] = not (sound and levers[0, g] * bulk[g] < 1e4)
        estimate[g] = coefficients[0, g]
        knots[0, g] = knots[1, g] = knots[2, g] = grid[g]


@compiled_sums
def fit_from_rows(
    x: Floats,
    totals: Floats,
    weights: Floats,
    grid: Floats,
    h: float,
    gaussian: bool,
    degree: int,
    doubtful: Flags,
    mass: Floats,
    estimate: Floats,
    knots: Floats,
    coefficients: Floats,
    levers: Floats,
) -> None:
    """Refit the doubtful windows from the sorted distinct x, their weights and totals of w y.

    Each knot is put on the row that weighs most in the basis so far, and later basis functions
    vanish there. So rows of very unequal weight lose no digits, and running out of distinct rows
    is seen exactly.
    """
    kernel, basis = np.empty(x.size), np.empty((degree + 2, x.size))
    system, at_point = np.empty((degree + 1, degree + 3)), np.empty(degree + 2)
    first, last, at_point[0] = 0, np.int64(0), 1
    for g in range(grid.size):
        if not doubtful[g]:
            continue
        while first < x.size and grid[g] - x[first] >= reach(gaussian) * h:
            first += 1
        last = count_below(x, grid[g] + reach(gaussian) * h, last)
        near, w, wy = x[first:last], weights[first:last], totals[first:last]
        mass[g] = 0
        for i in range(near.size):
            u = (near[i] - grid[g]) / h
            kernel[i], basis[0, i] = bell(u) if gaussian else epanechnikov(u), 1
            mass[g] += w[i] * kernel[i]

        size = 0
        while size <= degree:
            most, knot = 0.0, 0.0
            for i in range(near.size):
                heft = w[i] * kernel[i] * basis[size, i] ** 2
                if heft > most:
                    most, knot = heft, near[i]
            if most == 0 or abs(knot - grid[g]) > SUPPORT * h:
                break
            for i in range(near.size):
                basis[size + 1, i] = basis[size, i] * gap(near[i], knot) / h
            at_point[size + 1] = at_point[size] * gap(grid[g], knot) / h
            if size < 3:
                knots[size, g] = knot
            size += 1
        # Too few distinct rows for the degree still fix the curve at those rows themselves.
        if size <= degree and at_point[size] != 0:
            size = 0

        for j in range(size):
            system[j, size], system[j, size + 1] = 0, at_point[j]
            for i in range(near.size):
                system[j, size] += wy[i] * kernel[i] * basis[j, i]
            for k in range(size):
                total = 0.0
                for i in range(near.size):
                    total += w[i] * kernel[i] * basis[j, i] * basis[k, i]
                system[j, k] = total
        solve(system, size)
        estimate[g] = 0 if size else np.nan
        for j in range(degree + 1):
            coefficients[j, g] = levers[j, g] = 0
        for j in range(size):
            coefficients[j, g], levers[j, g] = system[j, size], system[j, size + 1]
            estimate[g] += coefficients[j, g] * at_point[j]


@compiled
def gap(x: float, knot: float) -> float:
    """x - knot, or zero if only rounding tells them apart."""
    return x - knot if abs(x - knot) > TIE * abs(knot) else 0.0
