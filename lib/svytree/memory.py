"""Memory for sums that are updated several numbers at a time."""

import numpy as np
from numba import njit

from svytree.inputs import Floats

CACHE_LINE = 64  # bytes


@njit(cache=True, nogil=True)
def aligned(size: int) -> Floats:
    """Room for `size` numbers, starting on a cache line: a store across two costs double."""
    room = np.empty(size + CACHE_LINE // 8)
    start = -np.int64(room.ctypes.data) % CACHE_LINE // 8
    return room[start : start + size]
