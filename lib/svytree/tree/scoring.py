"""Where a split is scored: the best place to cut an ordering in two.

A cut must gain more than `bar`, and then raises the bar to its own gain plus `margin`. So gains
that differ by rounding alone are tied, and the first column and the lowest cut win the tie.
Both scans return the best cut, or 0, and the bar.
"""

from typing import NamedTuple

import numpy as np

from svytree.inputs import Flags, Floats, Ints
from svytree.tree.compiled import fused, inlined, inner
from svytree.tree.instructions import look_ahead
from svytree.tree.lines import COLLINEAR, CONSTANT, add_moments, eliminate

STRETCH = 32


class Ordering(NamedTuple):
    """A node's rows, or bins of them, in the order of one column. A cut at i sends i items left."""

    items: Ints
    sums: Floats  # by item: the weight, the weighted residual, and for lines the terms
    rows: Ints  # by item: where in `values` to look
    values: Floats
    allowed: Flags  # by cut; empty if all are


@inlined
def value_at(ordering: Ordering, i: int) -> float:
    return ordering.values[ordering.rows[ordering.items[i]]]


@inlined
def tied(ordering: Ordering, i: int, j: int) -> bool:
    below, above = value_at(ordering, i), value_at(ordering, j)
    return below == above or (np.isnan(below) and np.isnan(above))


@inlined
def can_cut(ordering: Ordering, i: int) -> bool:
    return not tied(ordering, i - 1, i) and (len(ordering.allowed) == 0 or ordering.allowed[i])


@inlined
def best_cut_for_means(
    ordering: Ordering,
    first: int,
    last: int,
    weight: float,
    shift: float,
    gains: Floats,
    bar: float,
    margin: float,
) -> tuple[int, float]:
    """The gain is S² W / (W_left W_right), with S the left side's sum of w (y - node mean).

    `weight` is W, `shift` is the mean of the residuals, and `gains` is room for one stretch.
    """
    # To look up a value is to wait for memory, so at first only the winning cut is checked.
    for check_all in range(2):
        best, new_bar = scan_means(
            ordering, first, last, weight, shift, gains, bar / weight, margin / weight, check_all
        )
        if not best or can_cut(ordering, best):
            break
    return best, new_bar * weight


@inlined
def scan_means(
    ordering: Ordering, first: int, last: int, weight: float, shift: float,
    gains: Floats, bar: float, margin: float, check_all: int,
) -> tuple[int, float]:  # fmt: skip
    """Score cuts a stretch at a time, as gain / W. Only `check_all` rules out cuts between ties."""
    best, stretch = 0, STRETCH if last > len(gains) else len(gains)
    left_weight, left_sum, _ = add_up(ordering, 0, first - 1, shift)
    for start in range(first - 1, last, stretch):
        stop = min(start + stretch, last)
        if stop - start == STRETCH:  # In most, the totals show that no cut can reach the bar.
            more_weight, more_sum, travel = add_up(ordering, start, start + STRETCH, shift)
            end_weight, end_sum = left_weight + more_weight, left_sum + more_sum
            furthest = (abs(left_sum + end_sum) + travel) / 2  # that S can get from zero
            least = min(balance(left_weight, weight), balance(end_weight, weight))
            if furthest**2 < bar * least or (check_all and tied(ordering, start, stop)):
                left_weight, left_sum = end_weight, end_sum
                continue

        peak = 0.0
        for k in range(stop - start):
            own_weight, own_sum = sums_at(ordering, start + k, shift)
            left_weight, left_sum = left_weight + own_weight, left_sum + own_sum
            gain = left_sum**2 / balance(left_weight, weight)
            if not gain < np.inf:  # the weight on the right is lost in rounding
                gain = 0.0
            if check_all and gain > bar and not can_cut(ordering, start + k + 1):
                gain = 0.0
            gains[k], peak = gain, gain if gain > peak else peak
        if peak > bar:
            k = 0
            while gains[k] < peak - margin or gains[k] <= bar:
                k += 1
            best, bar = start + k + 1, peak + margin
    return best, bar


@inlined
def balance(left_weight: float, weight: float) -> float:
    """W_left W_right. Over a stretch it is least at one end."""
    return left_weight * (weight - left_weight)


@fused
def sums_at(ordering: Ordering, i: int, shift: float) -> tuple[float, float]:
    """An item's w, and its w (y - node mean)."""
    item = ordering.items[np.uint64(i)]
    return ordering.sums[item, 0], ordering.sums[item, 1] - shift * ordering.sums[item, 0]


@inlined
def add_up(ordering: Ordering, start: int, stop: int, shift: float) -> tuple[float, float, float]:
    """The totals of `sums_at` over some items, and the total size of the second."""
    weight, total, travel = 0.0, 0.0, 0.0
    for i in range(start, stop):
        look_ahead(ordering.sums, ordering.items, i)
        own_weight, own_sum = sums_at(ordering, i, shift)
        weight, total, travel = weight + own_weight, total + own_sum, travel + abs(own_sum)
    return weight, total, travel


@inner
def best_cut_for_lines(
    ordering: Ordering, first: int, last: int, step: int, scratch: Floats, bar: float, margin: float
) -> tuple[int, float]:
    """The gain is what a line on each side explains of the residuals from the node's line.

    The items are rows. Cuts are tried at least `step` rows apart.
    """
    sums, size = ordering.sums, scratch.shape[1]
    whole, left, side, floors = scratch[0], scratch[1], scratch[2], scratch[3, 0, :size]
    left[:] = 0.0
    best, next_cut = 0, first
    for i in range(1, last + 1):
        look_ahead(sums, ordering.items, i)
        item = ordering.items[i - 1]
        add_moments(left, sums[item, 2:], size, sums[item, 0])
        if i < next_cut or not can_cut(ordering, i):
            continue
        gain, next_cut = 0.0, i + step
        for on_right in range(2):
            for a in range(size):
                for b in range(a, size):
                    side[a, b] = whole[a, b] - left[a, b] if on_right else left[a, b]
            gain += eliminate(side, floors)
        if gain > bar:
            best, bar = i, gain + margin
    return best, bar


@inner
def prepare_for_lines(sums: Floats, line: Floats, scratch: Floats) -> None:
    """Put the whole node's moments in `scratch`, for `best_cut_for_lines`."""
    whole, floors, size = scratch[0], scratch[3, 0], scratch.shape[1]
    whole[:] = 0.0
    for i in range(len(sums)):
        add_moments(whole, sums[i, 2:], size, sums[i, 0])
    floors[0] = COLLINEAR * whole[0, 0]
    for a in range(1, size - 1):
        floors[a] = max(COLLINEAR * whole[a, a], whole[0, 0] * (CONSTANT * line[a]) ** 2)


@inner
def mark_allowed(
    ordering: Ordering, psu: Ints, min_effective: float, min_psus: int, met: Flags
) -> None:
    """Allow the cuts that leave enough effective rows and PSUs on both sides.

    `met` marks the PSUs met so far; it is all False before and after.
    """
    items, n = ordering.items, len(ordering.items)
    ordering.allowed[:] = True
    for backwards in range(2):
        total, squares, psus = 0.0, 0.0, int(min_psus == 1)
        for i in range(1, n):
            item = items[n - i if backwards else i - 1]
            total += ordering.sums[item, 0]
            squares += ordering.sums[item, 0] ** 2
            if min_psus > 1:
                psus += not met[psu[ordering.rows[item]]]
                met[psu[ordering.rows[item]]] = True
            enough = total**2 * (1 + 1e-9) >= min_effective * squares and psus >= min_psus
            ordering.allowed[n - i if backwards else i] &= enough
        if min_psus > 1:
            for item in items:
                met[psu[ordering.rows[item]]] = False
