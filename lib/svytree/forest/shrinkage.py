"""A tree's prediction as a sum of steps from the root, so that each step can be shortened.

A line is an intercept and slopes, to multiply by `terms`: a column of ones, then the regressors.
A mean is a line with no slopes.
"""

import numpy as np

from svytree.inputs import Floats, Ints
from svytree.tree.compiled import compiled
from svytree.tree.lines import COLLINEAR, add_moments, eliminate, padded
from svytree.tree.nodes import Nodes


@compiled
def node_moments(nodes: Nodes, leaves: Ints, terms: Floats, y: Floats, w: Floats) -> Floats:
    """For each node, the weighted products of its rows' terms and y, in the upper triangle."""
    k = terms.shape[1]
    moments, row = np.zeros((len(nodes), k + 1, padded(k + 1))), np.zeros(padded(k + 1))
    for i in range(len(y)):
        if w[i] > 0:
            for a in range(k):
                row[a] = terms[i, a]
            row[k] = y[i]
            add_moments(moments[leaves[i]], row, k + 1, w[i])
    for t in range(len(nodes) - 1, 0, -1):
        for a in range(k + 1):
            for b in range(a, k + 1):
                moments[nodes[t].parent, a, b] += moments[t, a, b]
    return moments


@compiled
def borrowing_lines(nodes: Nodes, moments: Floats, borrowed: float) -> Floats:
    """Each node's line, fitted to its rows and to `borrowed` imaginary rows on its parent's line.

    The imaginary rows are spread as the parent's are, so a slope that the node's own rows cannot
    determine stays at the parent's, and the line is safe to use a little beyond them.
    """
    k = moments.shape[1] - 1
    lines, system, floors = np.zeros((len(nodes), k)), np.empty((k + 1, k + 1)), np.empty(k + 1)
    change = np.empty(k)
    for t in range(len(nodes)):
        parent = max(nodes[t].parent, 0)
        share = borrowed / nodes[parent].rows if t else 0.0
        for a in range(k):
            system[a, k] = moments[t, a, k]
            for b in range(k):
                system[a, k] -= moments[t, min(a, b), max(a, b)] * lines[parent, b]
                system[a, b] = moments[t, a, b] + share * moments[parent, a, b]
            floors[a] = COLLINEAR * system[a, a]
        eliminate(system, floors)
        for a in range(k - 1, -1, -1):
            rest = system[a, k]
            for b in range(a + 1, k):
                rest -= system[a, b] * change[b]
            change[a] = rest / system[a, a] if system[a, a] > 0 else 0.0
            lines[t, a] = lines[parent, a] + change[a]
    return lines


@compiled
def shrunk_lines(nodes: Nodes, lines: Floats, bars: Floats) -> Floats:
    """Nodes x bars x terms: the lines when weak splits count for little.

    The step from parent to child is multiplied by alpha² / (alpha² + bar²), where alpha is the
    cost at which pruning would remove the split. Pruning would multiply it by 0 or 1.
    """
    shrunk = np.empty((len(nodes), len(bars), lines.shape[1]))
    for t in range(len(nodes)):
        parent = nodes[t].parent
        for level in range(len(bars)):
            kept = 1 / (1 + (bars[level] / nodes[parent].alpha) ** 2) if t else 1.0
            for a in range(lines.shape[1]):
                shrunk[t, level, a] = (
                    shrunk[parent, level, a] + kept * (lines[t, a] - lines[parent, a])
                    if t
                    else lines[t, a]
                )
    return shrunk


@compiled
def add_predictions(lines: Floats, leaves: Ints, terms: Floats, out: Floats) -> None:
    """Add to `out` (rows x levels) what each row's leaf predicts at each level."""
    for i in range(len(leaves)):
        for level in range(lines.shape[1]):
            for a in range(lines.shape[2]):
                out[i, level] += lines[leaves[i], level, a] * terms[i, a]
