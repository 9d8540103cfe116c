"""A vector of 32 integers that stays in registers while rows of a table are added to it.

Written as a plain loop, the sum goes through memory at every row and takes several times as long.
LLVM splits the vector to fit whatever registers the processor has.
"""

from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

LANES = 32
#: Such a vector. It exists only inside kernels.
Lanes: TypeAlias = Any

_SUMS = ir.VectorType(ir.IntType(32), LANES)
_ROW = ir.VectorType(ir.IntType(16), LANES)


class _LanesType(types.Type):
    pass


_lanes = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _SUMS))


def _zeros(typing: Any) -> Any:
    return _lanes(), lambda *_: _SUMS(None)


def _add_row(typing: Any, sums: Any, table: Any, row: Any, weight: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(table)(context, builder, values[1]).data
        address = builder.gep(builder.bitcast(data, _ROW.as_pointer()), [values[2]])
        entries = builder.sext(builder.load(address, align=1), _SUMS)
        first = builder.insert_element(_SUMS(None), values[3], ir.IntType(32)(0))
        weights = builder.shuffle_vector(first, first, _SUMS(None))
        return builder.add(values[0], builder.mul(entries, weights))

    return _lanes(_lanes, table, types.intp, types.int32), generate


def _lane(typing: Any, sums: Any, index: Any) -> Any:
    return types.int32(_lanes, types.intp), lambda _, builder, __, values: builder.extract_element(
        *values
    )


def _largest(typing: Any, sums: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        # The lane's index rides in the low bits, reversed so that the first of equals wins.
        reverse = _SUMS(list(range(LANES))[::-1])
        keys = builder.add(builder.mul(values[0], _SUMS([LANES] * LANES)), reverse)
        name = f"llvm.vector.reduce.smax.v{LANES}i32"
        kind = ir.FunctionType(_SUMS.element, [_SUMS])
        best = builder.call(builder.module.declare_intrinsic(name, fnty=kind), [keys])
        return builder.and_(builder.not_(best), _SUMS.element(LANES - 1))

    return types.int32(_lanes), generate


#: ``zeros()``: a vector of zeros.
zeros: Any = intrinsic(_zeros)
#: ``add_row(sums, table, row, weight)``: ``sums + weight * table.reshape(-1, LANES)[row]``, for a
#: contiguous table of int16.
add_row: Any = intrinsic(_add_row)
#: ``lane(sums, index)``: ``sums[index]``.
lane: Any = intrinsic(_lane)
#: ``largest(sums)``: ``sums.argmax()``.
largest: Any = intrinsic(_largest)
