"""Cost-complexity pruning, exact and in O(m log m) for m nodes."""

import numpy as np

from svytree.inputs import Floats, Ints
from svytree.tree.compiled import compiled, inner
from svytree.tree.nodes import NODE, Nodes, Tree

SAME_ALPHA = 1 + 1e-9  # values within this ratio differ by rounding alone


@compiled
def mark_alphas(nodes: Nodes) -> None:
    """Give each split the alpha at which weakest-link pruning removes it.

    Splits that go together form a block, whose alpha is its gain per split. Working upwards, a
    split absorbs the strongest block below it for as long as that raises its own alpha. The
    blocks of a branch wait in a heap.
    """
    gain = np.empty(len(nodes))
    links = np.empty((len(nodes), 3), np.int64)  # two heap children, and the block's splits
    heap = np.empty(len(nodes), np.int64)
    for t in range(len(nodes) - 1, -1, -1):
        node = nodes[t]
        if node.left == t:
            heap[t], node.alpha = -1, 0.0
            continue
        gain[t] = node.deviance - nodes[node.left].deviance - nodes[node.right].deviance
        links[t, 0], links[t, 1], links[t, 2], node.alpha = -1, -1, 1, gain[t]
        top = merge(heap[node.left], heap[node.right], nodes, links)
        while top >= 0 and nodes[top].alpha > node.alpha:
            gain[t] += gain[top]
            links[t, 2] += links[top, 2]
            node.alpha = gain[t] / links[t, 2]
            top = merge(links[top, 0], links[top, 1], nodes, links)
        links[t, 0], heap[t] = top, t
    for t in range(1, len(nodes)):
        nodes[t].alpha = min(nodes[t].alpha, nodes[nodes[t].parent].alpha)


@inner
def merge(a: int, b: int, nodes: Nodes, links: Ints) -> int:
    """Merge two skew heaps that have the largest alpha on top; -1 is the empty heap."""
    top = last = -1
    while a >= 0 or b >= 0:
        if a < 0 or (b >= 0 and nodes[b].alpha > nodes[a].alpha):
            a, b = b, a
        if last < 0:
            top = a
        else:
            links[last, 0] = a
        if b < 0:
            break
        last, a = a, links[a, 1]
        links[last, 1] = links[last, 0]
    return top


@compiled
def prune(tree: Tree, alpha: float) -> Tree:
    """A copy, in preorder, with only the splits that are worth more than `alpha`."""
    nodes = tree.nodes
    size = np.empty(len(nodes), np.int64)
    for t in range(len(nodes) - 1, -1, -1):
        stays = nodes[t].left != t and nodes[t].alpha > alpha * SAME_ALPHA
        size[t] = 1 + size[nodes[t].left] + size[nodes[t].right] if stays else 1
    kept = np.zeros(size[0], NODE)
    source = np.zeros(size[0], np.int64)
    kept[0].parent = -1
    for t in range(len(kept)):
        old, new = nodes[source[t]], kept[t]
        new.rows, new.weight, new.mean, new.deviance = old.rows, old.weight, old.mean, old.deviance
        new.left, new.right, new.first_side = t, t, -1
        if size[source[t]] > 1:
            new.feature, new.cut, new.first_side = old.feature, old.cut, old.first_side
            new.missing_left, new.saw_missing = old.missing_left, old.saw_missing
            new.left, new.right, new.alpha = t + 1, t + 1 + size[old.left], old.alpha
            source[new.left], source[new.right] = old.left, old.right
            kept[new.left].parent = kept[new.right].parent = t
    return Tree(kept, tree.sides.copy())


def subtree_sequence(tree: Tree, least_alpha: float) -> tuple[Floats, Ints, Floats]:
    """From the root to the whole tree: each subtree's least alpha, its leaves and its deviance."""
    nodes = tree.nodes
    falling = np.sort(nodes["alpha"][nodes["left"] != nodes["right"]])[::-1]
    alphas = np.append(falling, least_alpha)
    splits = np.flatnonzero(np.append(True, alphas[:-1] > alphas[1:] * SAME_ALPHA))
    deviance = nodes["deviance"][0] - np.append(0.0, np.cumsum(falling))
    return alphas[splits], splits + 1, np.maximum(deviance[splits], 0.0)


@compiled
def pruned_nodes(nodes: Nodes, alphas: Floats, share: float) -> Ints:
    """Nodes x alphas: where a node's rows end if the tree is pruned at this share of each alpha."""
    ends = np.zeros((len(nodes), len(alphas)), np.uint32)
    for t in range(1, len(nodes)):
        parent = nodes[t].parent
        for k in range(len(alphas)):
            stays = nodes[parent].alpha > alphas[k] * share * SAME_ALPHA
            ends[t, k] = t if stays else ends[parent, k]
    return ends
