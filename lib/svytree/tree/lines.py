"""Leaf models: weighted least squares on k regressors. With none, it is the weighted mean.

A line is stored as [level, k centres, k slopes] and predicts level + sum(slope * (x - centre)).
A missing regressor is taken to be at its centre. One that is constant, or that earlier ones
determine, gets slope 0.
"""

import numpy as np

from svytree.inputs import Floats, Ints
from svytree.tree.compiled import compiled, inlined, inner, pasted
from svytree.tree.instructions import LANES, add_multiple
from svytree.tree.nodes import Nodes

CONSTANT = 1e-13  # a spread below this share of the centre is rounding error
COLLINEAR = 1e-10  # as is a sum of squares that elimination cuts to this share


@inlined
def centred(x: Floats, line: Floats, j: int) -> float:
    return 0.0 if np.isnan(x[j]) else x[j] - line[1 + j]


@inlined
def line_at(line: Floats, x: Floats) -> float:
    """The line's prediction for one row of regressors."""
    value = line[0]
    for j in range(len(x)):
        value += line[1 + len(x) + j] * centred(x, line, j)
    return value


@pasted
def padded(size: int) -> int:
    """The room that `add_moments` needs for so many terms."""
    return -(-size // LANES) * LANES


@inlined
def add_moments(moments: Floats, terms: Floats, size: int, weight: float) -> None:
    """Add the weighted products of `size` terms to the upper triangle. Both arrays are `padded`."""
    for start in range(0, size, LANES):
        for a in range(min(start + LANES, size)):
            add_multiple(moments[a], start, weight * terms[a], terms)


@inner
def eliminate(moments: Floats, floors: Floats) -> float:
    """Gaussian elimination in place; returns the sum of squares explained in the last term.

    A term whose pivot is no more than its floor is dropped, and its pivot set to 0.
    """
    last, explained = len(floors) - 1, 0.0
    for a in range(last):
        if moments[a, a] <= floors[a]:
            moments[a, a] = 0.0
            continue
        inverse = 1.0 / moments[a, a]
        explained += moments[a, last] * inverse * moments[a, last]
        for b in range(a + 1, last):
            factor = moments[a, b] * inverse
            for c in range(b, last + 1):
                moments[b, c] -= factor * moments[a, c]
    return explained


@inner
def weighted_mean(values: Floats, rows: Ints, w: Floats) -> float:
    """The mean over `rows`, skipping gaps; exact for a constant."""
    origin, total, weight = np.nan, 0.0, 0.0
    for row in rows:
        if not np.isnan(values[row]):
            origin = values[row] if np.isnan(origin) else origin
            total += w[row] * (values[row] - origin)
            weight += w[row]
    return origin + total / weight if weight > 0 else 0.0


@inner
def fit_line(
    rows: Ints, regressors: Floats, y: Floats, w: Floats, line: Floats, scratch: Floats
) -> None:
    """Fit `line` to `rows`. `scratch` is at least k + 2 rows, padded for k + 1 terms."""
    k = regressors.shape[1]
    line[0] = weighted_mean(y, rows, w)
    if k == 0:
        return
    moments, terms, weight = scratch[: k + 1], scratch[k + 1], 0.0
    scratch[: k + 2] = 0.0
    for j in range(k):
        line[1 + j] = weighted_mean(regressors[:, j], rows, w)
    for row in rows:
        for j in range(k):
            terms[j] = centred(regressors[row], line, j)
        terms[k] = y[row] - line[0]
        add_moments(moments, terms, k + 1, w[row])
        weight += w[row]
    floors = terms[: k + 1]
    for j in range(k):
        floors[j] = max(COLLINEAR * moments[j, j], weight * (CONSTANT * line[1 + j]) ** 2)
    eliminate(moments, floors)
    slopes = line[1 + k :]
    for a in range(k - 1, -1, -1):
        rest = moments[a, k]
        for b in range(a + 1, k):
            rest -= moments[a, b] * slopes[b]
        slopes[a] = rest / moments[a, a] if moments[a, a] > 0 else 0.0


@compiled
def fit_lines(
    nodes: Nodes, leaves: Ints, regressors: Floats, y: Floats, w: Floats, every_node: bool
) -> Floats:
    """A line for each leaf, or for every node, from the rows of positive weight that reach it."""
    ends = np.zeros(len(nodes) + 1, np.int64)
    for row in range(len(y)):
        ends[leaves[row] + 1] += w[row] > 0
    for t in range(len(nodes)):
        ends[t + 1] += ends[t]
    by_leaf = np.empty(ends[-1], np.uint32)
    for row in range(len(y)):
        if w[row] > 0:
            by_leaf[ends[leaves[row]]] = row
            ends[leaves[row]] += 1

    k = regressors.shape[1]
    lines, scratch = np.zeros((len(nodes), 2 * k + 1)), np.empty((k + 2, padded(k + 1)))
    for t in range(len(nodes) - 1, -1, -1):
        # In preorder a branch's rows are adjacent, and end where its right child's do.
        start, ends[t] = ends[t - 1] if t else 0, ends[nodes[t].right]
        if every_node or nodes[t].left == t:
            fit_line(by_leaf[start : ends[t]], regressors, y, w, lines[t], scratch)
    return lines


@compiled
def predict_lines(lines: Floats, leaves: Ints, regressors: Floats) -> Floats:
    """Each row's prediction from the line of its leaf."""
    predicted = np.empty(len(leaves))
    for row in range(len(leaves)):
        predicted[row] = line_at(lines[leaves[row]], regressors[row])
    return predicted
