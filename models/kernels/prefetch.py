"""Asks the processor for memory ahead of its use.

Candidates lie all over the catalogue's arrays. Read one by one, each waits for memory in turn; asked for beforehand,
dozens are on their way at once.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .compilation import Rows, inlined

LINE = 64  # bytes


@inlined
def prefetch(array: Rows, row: int) -> None:
    """All of one row of a C-contiguous array. A row that it does not have does no harm."""
    size = array.strides[0]
    for byte in range(0, size, LINE):
        _line(array, row * size + byte)  # pyright: ignore[reportCallIssue]
    _line(array, row * size + size - 1)  # pyright: ignore[reportCallIssue]


@intrinsic
def _line(_: Any, array: Any, byte: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        address = builder.gep(builder.bitcast(data, cgutils.voidptr_t), [args[1]])
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        for_reading, nearest_cache, of_data = map(cgutils.int32_t, (0, 3, 1))
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, for_reading, nearest_cache, of_data])

    return types.void(array, types.intp), generate
