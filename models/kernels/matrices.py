"""A product of small float32 matrices. At these sizes BLAS spends as long on packing as on arithmetic."""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .compilation import leaf

# A tile must leave registers for its operands: eight rows would take all sixteen of AVX2's.
ROWS, LANES = 8 if binding.get_host_cpu_features().get("avx512f") else 4, 16


@leaf
def multiply(a: np.ndarray, b: np.ndarray, columns: int, out: np.ndarray) -> None:
    """The first `columns` of out = a·b. All are C-contiguous; a's rows come in eights and b's columns in sixteens."""
    for column in range(0, columns, LANES):
        for row in range(0, len(a), ROWS):
            _tile(a[row:], b, out[row:], column)  # pyright: ignore[reportCallIssue]


@intrinsic
def _tile(_: Any, a: Any, b: Any, out: Any, column: Any) -> Any:
    """Sums ROWS × LANES results in vector registers. LLVM vectorises only innermost loops, and this needs the
    outer one; it lowers the vectors to whatever the processor has."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        left, right, result = (context.make_array(signature.args[i])(context, builder, args[i]) for i in range(3))
        depth, width = cgutils.unpack_tuple(builder, right.shape)
        vector, fused = ir.VectorType(ir.FloatType(), LANES), ("contract",)
        first_lane = ir.Constant(ir.VectorType(ir.IntType(32), LANES), None)

        def cell(matrix: Any, row: Any, stride: Any, offset: Any) -> Any:
            return builder.gep(matrix.data, [builder.add(builder.mul(row, stride), offset)])

        sums = [cgutils.alloca_once_value(builder, ir.Constant(vector, None)) for _ in range(ROWS)]
        with cgutils.for_range(builder, depth) as loop:
            lanes = builder.load(builder.bitcast(cell(right, loop.index, width, args[3]), vector.as_pointer()), align=4)
            for row, total in enumerate(sums):
                factor = builder.load(cell(left, depth.type(row), depth, loop.index))
                factors = builder.insert_element(ir.Constant(vector, None), factor, ir.IntType(32)(0))
                product = builder.fmul(builder.shuffle_vector(factors, factors, first_lane), lanes, flags=fused)
                builder.store(builder.fadd(builder.load(total), product, flags=fused), total)
        for row, total in enumerate(sums):
            target = builder.bitcast(cell(result, depth.type(row), width, args[3]), vector.as_pointer())
            builder.store(builder.load(total), target, align=4)

    return (types.void(a, b, out, types.intp), generate) if a.layout == b.layout == out.layout == "C" else None
