"""Local lines and planes whose windows widen where the rows are sparse.

These are the pieces of the six estimators. Each works for several bandwidth multipliers at once,
and returns or takes a row for each.
"""

import numpy as np

from svytree.inputs import Floats
from svytree.kernel.shapes import compiled, compiled_sums, epanechnikov
from svytree.memory import aligned

TILE = 96  # grid points handled together; a fixed number lets the compiler vectorise over them
# Where `add_row` keeps the sums of k v**j (five), k u v**j (four), and so on, each a tile long.
K, KU, KUU, KY, KUY, COUNT, END = (TILE * row for row in (0, 5, 9, 12, 16, 19, 20))


def half_widths(values: Floats, points: Floats, multipliers: Floats) -> Floats:
    """b * range * n**-0.2 / 4, or just enough to hold 15% of the rows. Both inputs are sorted."""
    distances = np.empty(points.size)
    neighbour_distances(values, points, -(-15 * values.size // 100), distances)
    least = multipliers * ((values[-1] - values[0] or 1.0) * values.size**-0.2 / 4)
    return np.maximum(least[:, None], 1.001 * distances)


@compiled
def neighbour_distances(values: Floats, points: Floats, k: int, distances: Floats) -> None:
    """The distance from each point to its k-th nearest value."""
    first = 0
    for g, point in enumerate(points):
        while first + k < values.size and values[first + k] - point < point - values[first]:
            first += 1
        distances[g] = max(point - values[first], values[first + k - 1] - point)


@compiled_sums
def local_lines(
    x: Floats, y: Floats, w: Floats, points: Floats, widths: Floats
) -> tuple[Floats, Floats]:
    """Weighted local lines (means, where x does not vary) and the sums of w K(u) / width."""
    heights, masses = np.empty(widths.shape), np.empty(widths.shape)
    for b in range(widths.shape[0]):
        first = last = np.int64(0)
        for g, point in enumerate(points):
            per_h = 1 / widths[b, g]
            first, last = slide(x, point, widths[b, g], first, last)
            s = su = suu = sy = suy = 0.0
            for i in range(np.uint64(first), np.uint64(last)):
                u = (x[i] - point) * per_h
                k = w[i] * epanechnikov(u)
                s, su, suu = s + k, su + k * u, suu + k * u * u
                sy, suy = sy + k * y[b, i], suy + k * u * y[b, i]
            spread = s * suu - su * su
            slope = (s * suy - su * sy) / spread if spread > 1e-12 * s * suu else 0.0
            heights[b, g], masses[b, g] = (sy - slope * su) / s, s * per_h
    return heights, masses


@compiled
def slide(values: Floats, centre: float, width: float, first: int, last: int) -> tuple[int, int]:
    """The rows strictly inside a window, found by stepping from those of a window nearby."""
    while first > 0 and centre - values[first - 1] < width:
        first -= 1
    while first < values.size and centre - values[first] >= width:
        first += 1
    while last < values.size and values[last] - centre < width:
        last += 1
    while last > 0 and values[last - 1] - centre >= width:
        last -= 1
    return first, last


@compiled
def mixed_planes(
    x: Floats,
    y: Floats,
    c: Floats,
    targets: Floats,
    shares: Floats,
    points: Floats,
    x_widths: Floats,
    c_widths: Floats,
) -> Floats:
    """The average of local planes g(point, target), weighted by share * f(point | target).

    Rows are sorted by c. A window slides along c, and its kernel is a quadratic in v, a rescaled
    c. So running sums of powers of v give each plane without another look at the rows.
    """
    estimates, sums = np.empty(x_widths.shape), aligned(END + 4 * TILE)
    for b in range(x_widths.shape[0]):
        for start in range(0, points.size, TILE):
            for g in range(TILE):
                point = min(start + g, points.size - 1)
                sums[END + g], sums[END + TILE + g] = points[point], 1 / x_widths[b, point]
                sums[END + 2 * TILE + g] = sums[END + 3 * TILE + g] = 0
            first = last = low = high = np.int64(0)
            origin = unit = n0 = n1 = n2 = 0.0
            for t, target in enumerate(targets):
                width = c_widths[b, t]
                first, last = slide(c, target, width, first, last)
                if t == 0 or target - origin > width or unit > 2 * width or first >= high:
                    # Start afresh before v grows large enough to cost digits.
                    origin, unit, low, high, n0, n1, n2 = target, width, first, first, 0, 0, 0
                    for k in range(END):
                        sums[k] = 0
                while low != first or high != last:
                    if high != last:
                        i, sign = (high, 1) if high < last else (high - 1, -1)
                        high += sign
                    else:
                        i, sign = (low - 1, 1) if low > first else (low, -1)
                        low -= sign
                    v = (c[i] - origin) / unit
                    n0, n1, n2 = n0 + sign, n1 + sign * v, n2 + sign * v * v
                    add_row(sums, x[i], y[b, i], v, sign)
                middle, bend = (target - origin) / unit, -((unit / width) ** 2)
                q0, q1 = 1 + bend * middle * middle, -2 * bend * middle
                share = shares[t] / (q0 * n0 + q1 * n1 + bend * n2)
                add_planes(sums, q0, q1, bend, middle, share, 1e-12 * n0)
            for g in range(min(TILE, points.size - start)):
                estimates[b, start + g] = sums[END + 2 * TILE + g] / sums[END + 3 * TILE + g]
    return estimates


@compiled
def add_row(sums: Floats, x: float, y: float, v: float, sign: int) -> None:
    """Put a row into the running sums of a tile of grid points, or take it out."""
    for g in range(TILE):
        u = (x - sums[END + g]) * sums[END + TILE + g]
        term = sign * epanechnikov(u)
        sums[COUNT + g] += sign if term != 0 else 0
        for j in range(5):
            sums[K + j * TILE + g] += term
            if j < 4:
                sums[KU + j * TILE + g] += term * u
                sums[KY + j * TILE + g] += term * y
            if j < 3:
                sums[KUU + j * TILE + g] += term * u * u
                sums[KUY + j * TILE + g] += term * u * y
            term *= v


@compiled
def add_planes(
    sums: Floats, q0: float, q1: float, q2: float, middle: float, share: float, noise: float
) -> None:
    """Fit a plane at each point of the tile, under the kernel q0 + q1 v + q2 v**2 in v."""
    for g in range(TILE):

        def total(at: int, g: int = g) -> float:
            return q0 * sums[at + g] + q1 * sums[at + TILE + g] + q2 * sums[at + 2 * TILE + g]

        s, su, sv, sy = total(K, g), total(KU, g), total(K + TILE, g), total(KY, g)
        uu, uv = s * total(KUU, g) - su * su, s * total(KU + TILE, g) - su * sv
        uy, vy = s * total(KUY, g) - su * sy, s * total(KY + TILE, g) - sv * sy
        vv, rows = s * total(K + 2 * TILE, g) - sv * sv, sums[COUNT + g]
        if (rows < 3) | (uu <= noise * s):  # no slope in x
            uu, uv, uy = 1.0, 0.0, 0.0
        if (rows < 3) | (uu * vv - uv * uv <= noise * s * uu):  # c is constant, or follows x
            vv, uv, vy = 1.0, 0.0, 0.0
        tilt = (vv * uy - uv * vy) * su + (uu * vy - uv * uy) * (sv - middle * s)
        counted = share if rows > 0 else 0.0
        sums[END + 2 * TILE + g] += counted * (sy - tilt / (uu * vv - uv * uv))
        sums[END + 3 * TILE + g] += counted * s
