"""How the engine is compiled, and the one sort it needs."""

from functools import partial
from typing import Any

import numba

from svytree.inputs import Floats, Ints

njit: Any = partial(numba.njit, cache=True, error_model="numpy", no_cfunc_wrapper=True)

# Callable from Python and from other compiled code.
compiled = njit(nogil=True)

# Callable from compiled code only, and unable to allocate. In return numba counts no references
# to arrays, which in a small node would cost more than the arithmetic.
inner = njit(_nrt=False, no_cpython_wrapper=True)

# As `inner`, but callable from Python too.
lean = njit(_nrt=False, nogil=True)

# As `inner`, for the body of a hot loop or a step that a small node repeats for each column.
inlined = njit(_nrt=False, no_cpython_wrapper=True, forceinline=True)

# As `inlined`, and free to multiply and add in one instruction.
fused = njit(_nrt=False, no_cpython_wrapper=True, forceinline=True, fastmath={"contract"})

# Pasted into its caller before compiling. numba optimises a function again for each caller above
# it, so this shortens the first call by seconds. From Python, `py_func` needs no compiling at all.
pasted = njit(nogil=True, inline="always")


@inner
def sort_by(items: Ints, keys: Floats) -> None:
    """Shell-sort `items` in place by `keys[item]`, NaN last. numba's own sorts allocate."""
    gap = 1
    while gap < len(items) // 4:
        gap = 3 * gap + 1
    while gap > 0:
        for i in range(gap, len(items)):
            item, j = items[i], i
            key = keys[item]
            while j >= gap and key == key and not keys[items[j - gap]] <= key:
                items[j] = items[j - gap]
                j -= gap
            items[j] = item
        gap //= 3
