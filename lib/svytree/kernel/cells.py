"""Kernel sums at every grid point from one pass over the rows, with no sorting.

The axis is cut into cells. Within a cell the kernel is a polynomial in t, the distance from the
cell's centre in bandwidths: exactly for Epanechnikov's, whose cells end where windows do, and to
rounding error for the Gaussian, whose cells are narrow. So the sums of w t**k and w y t**k in each
cell say all that its rows have to say.
"""

from math import factorial

import numpy as np

from svytree.inputs import Floats, Ints
from svytree.kernel.lanes import add_powers
from svytree.kernel.shapes import bell, compiled, reach

TERMS = 16  # of the Gaussian's series; enough for cells half a bandwidth wide
MOST_CELLS = 50_000
BATCH = 512
MINUS_EXP = np.array([(-1) ** k / factorial(k) for k in range(TERMS)])  # the series of exp(-s)


def cut(x: Floats, grid: Floats, h: float, gaussian: bool) -> Floats:
    """The edges of the cells; none if they are too many, or floating point cannot hold them."""
    margin = 2 * h * reach(gaussian)
    low = max(x.min(), grid[0] - margin)
    high = np.nextafter(min(x.max(), grid[-1] + margin), np.inf)
    largest = max(-low, high)
    if largest > 1e300 or min(h, high - low) <= max(1e-12 * largest, 1e-300):
        return np.empty(0)
    if not gaussian:
        # Far from zero, grid ± h is rounded; nudge it so that no row is on the wrong side.
        starts, ends = grid - h, grid + h
        np.nextafter(starts, np.inf, out=starts, where=grid - starts > h)
        np.nextafter(ends, np.inf, out=ends, where=ends - grid < h)
        edges = np.sort(np.concatenate([starts, ends, [low, high]]))
        return edges[edges.searchsorted(low) : edges.searchsorted(high, "right")]
    if high - low > MOST_CELLS * h / 2:
        return np.empty(0)
    cells = int(2 * (high - low) / h) + 1
    edges = low + np.arange(cells + 1) * ((high - low) / cells)
    edges[-1] = high
    return edges


@compiled
def count_below(values: Floats, limit: float, known: int) -> int:
    """How many sorted values are at most `limit`, given that the first `known` are."""
    step = 1
    while step:
        if known + step <= values.size and values[known + step - 1] <= limit:
            known, step = known + step, 2 * step
        else:
            step //= 2
    return known


@compiled
def tabulate(fences: Floats, guess: Ints) -> float:
    """Fill in the first cell of each of many equal slots; return the slots per unit of x.

    `fences` is the edges, then infinity.
    """
    slots = guess.size - 2
    scale = slots / (fences[-2] - fences[0])
    for k in range(fences.size - 1):
        guess[int((fences[k] - fences[0]) * scale) + 1] += 1
    for slot in range(slots):
        guess[slot + 1] += guess[slot]
    return scale


@compiled
def locate(x: Floats, cells: tuple, even: bool, found: Ints) -> None:
    """The cell of each x: by arithmetic if the cells are of one width, else from the table."""
    fences, guess, scale = cells
    low, high, count = fences[0], fences[-2], fences.size - 2.0
    if even:
        per_width = count / (high - low)
        for i in range(x.size):
            inside = min(max((x[i] - low) * per_width + 1, 1.0), count)
            found[i] = np.int32(0.0 if x[i] < low else count + 1 if x[i] >= high else inside)
        return
    for i in range(x.size):  # apart, since this much runs on several rows at once
        found[i] = np.int32(min(max((x[i] - low) * scale, 0.0), guess.size - 2.0))
    for i in range(x.size):  # The cell is nearly always the table's guess, or the one after.
        cell = np.uint64(guess[found[i]])
        found[i] = cell = cell + np.uint64(x[i] >= fences[cell])
        if x[i] >= fences[cell]:
            found[i] = count_below(fences, x[i], np.int64(cell))


@compiled
def add_moments(
    x: Floats,
    y: Floats,
    w: Floats,
    level: float,
    cells: tuple,
    centres: Floats,
    h: float,
    gaussian: bool,
    to: Floats,
) -> None:
    """Add w t**k to `to[cell, 0, k]` and, given a y, w (y - level) t**k to `to[cell, 1, k]`.

    With no y, rows take turns at the two, so that in sorted data none waits for the one before.
    """
    per_h, terms, found = 1 / h, to.shape[2], np.empty(BATCH, np.uint32)
    for first in range(0, x.size, BATCH):
        # Finding a batch of cells before adding to any lets the processor overlap the rows.
        batch = slice(first, first + BATCH)
        xs, ys, ws = x[batch], y[batch], w[batch]
        locate(xs, cells, gaussian, found)
        for i in range(xs.size):
            start, t = 2 * terms * found[i], (xs[i] - centres[found[i]]) * per_h
            weight = ws[i] if w.size else 1.0
            weighted = weight * (ys[i] - level) if y.size else 0.0
            start += 0 if y.size else terms * (i & 1)
            further = add_powers(to, start, weight, t)
            if terms > 8:
                add_powers(to, start + 8, further, t)
            if y.size:
                further = add_powers(to, start + terms, weighted, t)
                if terms > 8:
                    add_powers(to, start + terms + 8, further, t)


@compiled
def add_window_sums(
    moments: Floats,
    centres: Floats,
    grid: Floats,
    h: float,
    gaussian: bool,
    sums: Floats,
    bulk: Floats,
) -> None:
    """Add up w K(u) u**j in `sums[0, j]` and w K(u) u**j y in `sums[1, j]`; u = (x - point) / h.

    `bulk` gets the size of the terms that were added, which sets the size of the rounding error.
    """
    powers, width, per_h = sums.shape[1], reach(gaussian) * h, 1 / h
    scratch = np.zeros((powers + 2, max(grid.size, 2 * TERMS)))
    d, envelope, damped, series = scratch[-1], scratch[-2], np.zeros(2 * TERMS), np.zeros(TERMS)
    first = last = 0
    for c in range(1, centres.size - 1):
        mass, centre = moments[c, 0, 0], centres[c]
        if mass == 0:
            continue
        # The mean of the cell's rows is inside just the windows that hold the cell.
        to_mean = moments[c, 0, 1] / mass * h
        while first < grid.size and centre - grid[first] + to_mean >= width:
            first += 1
        while last < grid.size and grid[last] - centre - to_mean < width:
            last += 1
        points = range(np.uint64(first), np.uint64(last))  # unsigned, so never counted from the end
        for g in points:
            d[g] = (centre - grid[g]) * per_h  # so that u = d + t
            envelope[g] = bell(d[g]) if gaussian else 0.75
            bulk[g] += mass * np.sqrt(envelope[g]) if gaussian else mass

        for side in range(sums.shape[0]):
            count = powers // 2 + 1 if side else powers
            if gaussian:  # K(d + t) = K(d) exp(-t**2 / 2) exp(-d t)
                for k in range(TERMS):
                    damped[k] = 0
                    for i in range((TERMS + 1 - k) // 2):
                        damped[k] += MINUS_EXP[i] / (1 << i) * moments[c, side, k + 2 * i]
            for j in range(count):  # the sums of K t**j
                if gaussian:
                    for k in range(TERMS):
                        series[k] = MINUS_EXP[k] * damped[j + k]
                    for g in points:
                        value = 0.0
                        for k in range(TERMS):
                            value = value * d[g] + series[TERMS - 1 - k]
                        scratch[j, g] = envelope[g] * value
                else:
                    m0, m1, m2 = (
                        moments[c, side, j],
                        moments[c, side, j + 1],
                        moments[c, side, j + 2],
                    )
                    for g in points:
                        scratch[j, g] = envelope[g] * (m0 - m2 - d[g] * (2 * m1 + d[g] * m0))
            for j in range(count):  # multiply by u = d + t, once for each power
                for g in points:
                    sums[side, j, g] += scratch[0, g]
                for k in range(count - j - 1):
                    for g in points:
                        scratch[k, g] = d[g] * scratch[k, g] + scratch[k + 1, g]
