"""Machine instructions that numba will not emit by itself. None changes any result."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types

from svytree.inputs import Ints
from svytree.tree.compiled import inlined

AHEAD = 256
IN_CACHE = 30_000  # rows
LANES = 8

intrinsic: Any = extending.intrinsic  # its stubs count the typing context as an argument
INT32 = ir.IntType(32)


@inlined
def look_ahead(array: Any, rows: Ints, i: int) -> None:
    """In a loop that reads `array[rows[i]]`, start fetching what it will soon need.

    On a million rows such a loop otherwise spends most of its time waiting for memory.
    """
    if len(array) > IN_CACHE and i + AHEAD < len(rows):
        prefetch(array, rows[np.uint64(i + AHEAD)])


@intrinsic
def prefetch(_: Any, array: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        parts = context.make_array(signature.args[0])(context, builder, arguments[0])
        pointer = ir.IntType(8).as_pointer()
        offset = builder.mul(arguments[1], builder.extract_value(parts.strides, 0))
        address = builder.gep(builder.bitcast(parts.data, pointer), [offset])
        kind = ir.FunctionType(ir.VoidType(), [pointer, INT32, INT32, INT32])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        builder.call(function, [address, INT32(0), INT32(3), INT32(1)])  # to read, keep, as data

    return types.void(array, types.int64), generate


@intrinsic
def add_to_slot(_: Any, histogram: Any, slot: Any, weight: Any, residual: Any) -> Any:
    """`histogram[slot] += (weight, residual, 1, 0)` in one instruction, where numba takes three."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        four = ir.VectorType(ir.DoubleType(), 4)
        start = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.gep(builder.bitcast(start, four.as_pointer()), [arguments[1]])
        added = ir.Constant(four, [0.0, 0.0, 1.0, 0.0])
        for lane in (0, 1):
            added = builder.insert_element(added, arguments[2 + lane], INT32(lane))
        builder.store(builder.fadd(builder.load(address, align=8), added), address, align=8)

    return types.void(histogram, types.int64, weight, residual), generate


@intrinsic
def add_multiple(_: Any, out: Any, start: Any, factor: Any, source: Any) -> Any:
    """`out += factor * source` for the LANES numbers from `start`, all at once."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector, addresses = ir.VectorType(ir.DoubleType(), LANES), []
        for k in (0, 3):
            data = context.make_array(signature.args[k])(context, builder, arguments[k]).data
            addresses.append(
                builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer())
            )
        factors = ir.Constant(vector, [0.0] * LANES)
        for lane in range(LANES):
            factors = builder.insert_element(factors, arguments[2], INT32(lane))
        old, added = (builder.load(address, align=8) for address in addresses)
        builder.store(builder.fadd(old, builder.fmul(factors, added)), addresses[0], align=8)

    return types.void(out, types.int64, factor, source), generate
