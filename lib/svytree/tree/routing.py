"""How a row finds its leaf."""

from typing import Any

import numpy as np

from svytree.inputs import Floats, Ints
from svytree.tree.compiled import compiled, inlined
from svytree.tree.instructions import prefetch
from svytree.tree.nodes import ABSENT, LEFT, Nodes, Tree

FEW_NODES = 100
SWEPT, IN_STEP = 256, 32  # rows at a time


@inlined
def goes_left(node: Any, sides: Ints, value: float) -> bool:
    """Whether a split sends this value left."""
    if np.isnan(value) | np.isnan(node.cut):
        side = ABSENT if np.isnan(value) else sides[node.first_side + int(value)]
        return (side == LEFT) | ((side == ABSENT) & node.missing_left)
    return value < node.cut


@compiled
def find_leaves(tree: Tree, X: Floats) -> Ints:
    """The node at which each row ends."""
    reached, small = np.zeros(len(X), np.uint32), len(tree.nodes) <= FEW_NODES
    for t in range(len(tree.nodes) if small else 0):
        small &= not np.isnan(tree.nodes[t].cut)
    if small:
        copies = np.empty((len(tree.nodes), SWEPT))
        sweep(tree.nodes, X, reached, copies, np.empty(X.shape[1], np.uint32))
    else:
        descend(tree, X, reached)
    return reached


@inlined
def sweep(nodes: Nodes, X: Floats, reached: Ints, copies: Floats, first_use: Ints) -> None:
    """Put each split to every row. Several rows are compared at once, so this suits few splits.

    The first split on a column copies a block of it to its own row of `copies`, for later ones too.
    """
    for t in range(len(nodes) - 1, -1, -1):
        if nodes[t].left != t:
            first_use[nodes[t].feature] = t
    for start in range(0, len(X), SWEPT):
        at = reached[start : start + SWEPT]
        for t in range(len(nodes)):
            node = nodes[t]
            if node.left == t:
                continue
            j, cut, missing_left = np.uint32(node.feature), node.cut, node.missing_left
            here, left, right = np.uint32(t), np.uint32(node.left), np.uint32(node.right)
            column = copies[first_use[j]]
            if first_use[j] == t:
                for i in range(len(at)):
                    column[i] = X[np.uint64(start + i), j]
            for i in range(len(at)):
                now, value = at[i], column[i]
                child = left if (value < cut) | ((value != value) & missing_left) else right
                at[i] = child if now == here else now


@inlined
def descend(tree: Tree, X: Floats, reached: Ints) -> None:
    """Walk rows down from the root in step, so that their waits for memory overlap."""
    nodes, sides = tree
    for start in range(0, len(X), IN_STEP):
        block, at = X[start : start + IN_STEP], reached[start : start + IN_STEP]
        for row in range(start + 2 * IN_STEP, min(start + 3 * IN_STEP, len(X))):
            prefetch(X, row)
        waiting = 0  # the first row that may not have reached its leaf
        while waiting < len(block):
            for i in range(len(block)):
                node = nodes[at[i]]
                left = goes_left(node, sides, block[i, np.uint32(node.feature)])
                at[i] = node.right + left * (node.left - node.right)
            while waiting < len(block) and nodes[at[waiting]].left == at[waiting]:
                waiting += 1
