"""A grown tree as arrays."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from svytree.inputs import Floats, Ints

NODE = np.dtype(
    [
        ("cut", "f8"),  # x < cut goes left; NaN for a split of unordered categories
        ("feature", "i4"),
        ("left", "i4"),  # a leaf is its own left and right child
        ("right", "i4"),
        ("missing_left", "?"),  # where a gap goes, and a category that never reached the node
        ("saw_missing", "?"),
        ("first_side", "i8"),  # for categories, where the node's part of `sides` starts; else -1
        ("parent", "i4"),  # -1 at the root
        ("rows", "i4"),
        ("weight", "f8"),
        ("mean", "f8"),
        ("deviance", "f8"),
        ("alpha", "f8"),  # the cost per leaf at which pruning removes the split; 0 for a leaf
    ],
    align=True,
)
Nodes = NDArray[Any]

ABSENT, LEFT, RIGHT = 0, 1, 2


class Tree(NamedTuple):
    """Nodes in preorder: each is followed by its left branch, then by its right branch."""

    nodes: Nodes
    sides: Ints  # ABSENT, LEFT or RIGHT for each level, at each split of a categorical column


def leaf_numbers(tree: Tree) -> Ints:
    """The nodes that are leaves, from left to right."""
    return np.flatnonzero(tree.nodes["left"] == tree.nodes["right"])


def importance(tree: Tree, n_columns: int) -> Floats:
    """The fall in deviance that the splits on each column bring."""
    nodes = tree.nodes[tree.nodes["left"] != tree.nodes["right"]]
    deviance = tree.nodes["deviance"]
    gain = nodes["deviance"] - deviance[nodes["left"]] - deviance[nodes["right"]]
    return np.bincount(nodes["feature"], gain, n_columns).astype(np.float64)
