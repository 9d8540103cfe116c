"""Vectors of 16 float32 values that kernels compute with as if they were numbers.

numba vectorises only simple loops, and none that looks values up or calls a logarithm. With a
`Vector`, a kernel says itself what lies side by side: 16 directions, points or line elements. LLVM
splits it to fit whatever registers the processor has.

Arithmetic, `abs`, `min` and `max` work lane by lane, and a number stands for a vector that has it
in every lane. `<`, `>` and `>=` give a `Mask`. Arrays must be float32 and contiguous.
"""

import ctypes
import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv.castgraph import Conversion
from numba.extending import lower_builtin, lower_cast, models, register_model, type_callable
from numpy.typing import DTypeLike

from ..core.arrays import Array

LANES = 16
#: Each lane's number, to `load`.
LANE = np.arange(LANES, dtype=np.float32)
#: Both exist only inside kernels.
Vector: TypeAlias = Any
Mask: TypeAlias = Any

_INT, _FLAGS = ir.IntType(32), ir.IntType(LANES)
_FLOATS, _INTS, _BITS = (ir.VectorType(one, LANES) for one in (ir.FloatType(), _INT, ir.IntType(1)))
_BYTES = 4


def aligned(*shape: int, dtype: DTypeLike = np.float32) -> Array:
    """An empty array whose vectors do not straddle cache lines."""
    room = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + LANES * _BYTES, np.uint8)
    address = ctypes.addressof(ctypes.c_char.from_buffer(room.data))  # quicker than room.ctypes
    return np.ndarray(shape, dtype, room, -address % (LANES * _BYTES))


class _VectorType(types.Type):
    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, types.Number) else None


class _MaskType(types.Type):
    pass


_vector, _mask = _VectorType("Vector"), _MaskType("Mask")
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))
register_model(_MaskType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _BITS))


def _repeated(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, _INT(0))
    return builder.shuffle_vector(first, first, _INTS(None))


def _from_number(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    return _repeated(builder, context.cast(builder, value, source, types.float32))


lower_cast(types.Number, _VectorType)(_from_number)


def _llvm(builder: Any, name: str, *values: Any, result: Any = _FLOATS) -> Any:
    """Call one of LLVM's intrinsics."""
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), values
    )


def _define(function: Any, signature: Any, generate: Callable[..., Any]) -> None:
    """Let kernels call `function`, as the code that ``generate(builder, *values)`` writes.

    Only calls with a vector or a mask are taken, so an operator keeps its other meanings.
    """

    def typer(first: Any = None, second: Any = None, third: Any = None) -> Any:
        given = [one for one in (first, second, third) if one is not None]
        fits = len(given) == len(signature.args) and all(
            one == wanted or (isinstance(one, types.Number) and wanted != _mask)
            for one, wanted in zip(given, signature.args, strict=True)
        )
        return signature if fits and not (given and {_vector, _mask}.isdisjoint(given)) else None

    type_callable(function)(lambda context: typer)
    lower_builtin(function, *signature.args)(lambda _, builder, __, args: generate(builder, *args))


def _primitive(signature: Any) -> Callable[[Callable[..., Any]], Any]:
    """`_define` a new function, which kernels call without its first argument."""

    def register(generate: Callable[..., Any]) -> Any:
        _define(generate, signature, generate)
        return generate

    return register


def _compare(symbol: str) -> Callable[..., Any]:
    return lambda builder, one, other: builder.fcmp_ordered(symbol, one, other)


def _choose(symbol: str) -> Callable[..., Any]:
    """As Python's `min` and `max`, it gives the first value if either is NaN."""
    return lambda builder, one, other: builder.select(
        builder.fcmp_ordered(symbol, other, one), other, one
    )


_Builder = ir.IRBuilder
_minimum, _maximum = _choose("<"), _choose(">")
for _functions, _generate in (
    ((operator.add, operator.iadd), _Builder.fadd),
    ((operator.sub, operator.isub), _Builder.fsub),
    ((operator.mul, operator.imul), _Builder.fmul),
    ((operator.truediv, operator.itruediv), _Builder.fdiv),
    ((min,), _minimum),
    ((max,), _maximum),
):
    for _function in _functions:
        _define(_function, _vector(_vector, _vector), _generate)
for _function, _symbol in ((operator.lt, "<"), (operator.gt, ">"), (operator.ge, ">=")):
    _define(_function, _mask(_vector, _vector), _compare(_symbol))
_define(operator.and_, _mask(_mask, _mask), _Builder.and_)
_define(operator.neg, _vector(_vector), _Builder.fneg)
_define(abs, _vector(_vector), lambda builder, x: _llvm(builder, "fabs.v16f32", x))
_define(
    operator.pow,
    _vector(_vector, types.int32),
    lambda builder, x, power: _llvm(builder, "powi.v16f32.i32", x, power),
)


@_primitive(_vector())
def zeros(builder: Any) -> Vector:
    """A vector of zeros."""
    return _FLOATS(None)


@_primitive(_vector(_mask, _vector, _vector))
def where(builder: Any, mask: Mask, chosen: Vector, other: Vector) -> Vector:
    """As `numpy.where`."""
    return builder.select(mask, chosen, other)


@_primitive(_mask(_vector))
def is_number(builder: Any, x: Vector) -> Mask:
    """Where `x` is not NaN."""
    return builder.fcmp_ordered("ord", x, x)


@_primitive(types.boolean(_mask))
def anywhere(builder: Any, mask: Mask) -> Any:
    """Whether any lane is set."""
    return builder.icmp_unsigned("!=", builder.bitcast(mask, _FLAGS), _FLAGS(0))


@_primitive(types.uint16(_mask))
def first_lane(builder: Any, mask: Mask) -> Any:
    """The number of the first lane that is set, or `LANES` if none is."""
    return builder.cttz(builder.bitcast(mask, _FLAGS), cgutils.false_bit)


@_primitive(_vector(_vector))
def sqrt(builder: Any, x: Vector) -> Vector:
    """The square root."""
    return _llvm(builder, "sqrt.v16f32", x)


@_primitive(_vector(_vector))
def floor(builder: Any, x: Vector) -> Vector:
    """The greatest whole number that is no greater."""
    return _llvm(builder, "floor.v16f32", x)


@_primitive(_vector(_vector))
def exponent(builder: Any, x: Vector) -> Vector:
    """``floor(log2(x))``, for positive `x`."""
    biased = builder.lshr(builder.bitcast(x, _INTS), _INTS(23))
    return builder.sitofp(builder.sub(biased, _INTS(127)), _FLOATS)


@_primitive(_vector(_vector))
def power_of_two(builder: Any, n: Vector) -> Vector:
    """``2 ** n``, for whole `n` from -126 to 127."""
    biased = builder.add(builder.fptosi(n, _INTS), _INTS(127))
    return builder.bitcast(builder.shl(biased, _INTS(23)), _FLOATS)


@_primitive(_vector(_vector))
def previous(builder: Any, x: Vector) -> Vector:
    """``np.roll(x, 1)``."""
    return builder.shuffle_vector(x, x, _INTS([(k - 1) % LANES for k in range(LANES)]))


@_primitive(_vector(_vector))
def following(builder: Any, x: Vector) -> Vector:
    """``np.roll(x, -1)``."""
    return builder.shuffle_vector(x, x, _INTS([(k + 1) % LANES for k in range(LANES)]))


def _on_array(result: Any) -> Callable[[Callable[..., Any]], Any]:
    """Define ``function(array, index, *more)``, where the index is a number or a tuple.

    Its code is written by ``generate(builder, array, indices, *more)``.
    """

    def register(generate: Callable[..., Any]) -> Any:
        def typer(array: Any, index: Any, value: Any = None) -> Any:
            if isinstance(array, types.Array) and (array.dtype, array.layout) == (
                types.float32,
                "C",
            ):
                return result(array, index, *([] if value is None else [_vector]))
            return None

        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            array_type, kinds = signature.args[:2]
            several = isinstance(kinds, types.BaseTuple)
            values = cgutils.unpack_tuple(builder, args[1]) if several else [args[1]]
            indices = [
                value if kind == _vector else context.cast(builder, value, kind, types.intp)
                for value, kind in zip(values, kinds if several else [kinds], strict=True)
            ]
            array = context.make_array(array_type)(context, builder, args[0])
            return generate(builder, array, indices, *args[2:]) or context.get_dummy_value()

        type_callable(generate)(lambda context: typer)
        lower_builtin(generate, types.VarArg(types.Any))(lower)
        return generate

    return register


def _address(builder: Any, array: Any, indices: list[Any]) -> Any:
    """Where the vector that starts at these indices lies. Those that are missing are 0."""
    offset = indices[0]
    for axis, size in enumerate(cgutils.unpack_tuple(builder, array.shape)[1:], start=1):
        offset = builder.mul(offset, size)
        offset = builder.add(offset, indices[axis]) if axis < len(indices) else offset
    return builder.bitcast(builder.gep(array.data, [offset]), _FLOATS.as_pointer())


def _room(builder: Any, array: Any, indices: list[Any]) -> tuple[Any, Mask]:
    """Whether a whole vector fits before the end of the last axis, and which lanes do."""
    shape = cgutils.unpack_tuple(builder, array.shape)
    if len(indices) < len(shape):
        return cgutils.true_bit, _BITS(1)
    left = builder.sub(shape[-1], indices[-1])
    lanes = _INTS(list(range(LANES)))
    inside = builder.icmp_signed("<", lanes, _repeated(builder, builder.trunc(left, _INT)))
    return builder.icmp_signed(">=", left, left.type(LANES)), inside


@_on_array(_vector)
def load(builder: Any, array: Any, indices: Any) -> Vector:
    """The 16 values from an index on, along the last axis. Beyond its end they are 0.

    If the index leaves out the last axis, that must hold a whole vector, and nothing is checked.
    """
    address, (fits, inside) = _address(builder, array, indices), _room(builder, array, indices)
    result = cgutils.alloca_once(builder, _FLOATS)
    with builder.if_else(fits, likely=True) as (whole, part):
        with whole:
            builder.store(builder.load(address, align=_BYTES), result)
        with part:
            arguments = address, _INT(_BYTES), inside, _FLOATS(None)
            builder.store(_llvm(builder, "masked.load.v16f32.p0", *arguments), result)
    return builder.load(result)


@_on_array(_vector)
def load_whole(builder: Any, array: Any, indices: Any) -> Vector:
    """`load`, for inner loops that know that the vector lies within the array."""
    return builder.load(_address(builder, array, indices), align=_BYTES)


@_on_array(types.void)
def store(builder: Any, array: Any, indices: Any, value: Vector) -> None:
    """Put a vector where `load` would read it. Lanes beyond the end are dropped."""
    address, (fits, inside) = _address(builder, array, indices), _room(builder, array, indices)
    with builder.if_else(fits, likely=True) as (whole, part):
        with whole:
            builder.store(value, address, align=_BYTES)
        with part:
            arguments = value, address, _INT(_BYTES), inside
            _llvm(builder, "masked.store.v16f32.p0", *arguments, result=ir.VoidType())


@_on_array(types.void)
def store_whole(builder: Any, array: Any, indices: Any, value: Vector) -> None:
    """`store`, for inner loops that know that the vector lies within the array."""
    builder.store(value, _address(builder, array, indices), align=_BYTES)


def _offsets(builder: Any, array: Any, indices: list[Any], spare: int = 0) -> Any:
    """Flat indices. Those that are vectors are kept within their axes, less `spare` on the last."""
    offset, shape = _INTS(None), cgutils.unpack_tuple(builder, array.shape)
    for index, size in zip(indices, shape, strict=True):
        margin = 1 + (spare if size is shape[-1] else 0)
        size = builder.trunc(size, _INT)
        if index.type == _FLOATS:
            last = builder.sitofp(builder.sub(size, _INT(margin)), ir.FloatType())
            index = _maximum(builder, _FLOATS(None), index)
            index = builder.fptosi(_minimum(builder, index, _repeated(builder, last)), _INTS)
        else:
            index = _repeated(builder, builder.trunc(index, _INT))
        offset = builder.add(builder.mul(offset, _repeated(builder, size)), index)
    return offset


def _gathered(builder: Any, array: Any, offsets: Any, kind: Any, name: str) -> Any:
    addresses = builder.gep(array.data, [_INT(0)])  # llvmlite has no call for a vector of them
    addresses.indices, addresses.type = [offsets], ir.VectorType(array.data.type, LANES)
    arguments = addresses, _INT(_BYTES), _BITS(1), kind(None)
    return _llvm(builder, f"masked.gather.v16{name}.v16p0", *arguments, result=kind)


@_on_array(_vector)
def gather(builder: Any, array: Any, indices: Any) -> Vector:
    """``array[indices]``. Those that are vectors are rounded down, and kept within their axes."""
    return _gathered(builder, array, _offsets(builder, array, indices), _FLOATS, "f32")


@_on_array(types.UniTuple(_vector, 2))
def gather_pairs(builder: Any, array: Any, indices: Any) -> Any:
    """`gather`, and at no more cost the next values along the last axis, which must have two."""
    offsets = _offsets(builder, array, indices, spare=1)
    pairs = _gathered(builder, array, offsets, ir.VectorType(ir.DoubleType(), LANES), "f64")
    pairs = builder.bitcast(pairs, ir.VectorType(ir.FloatType(), 2 * LANES))
    picks = (_INTS(list(range(first, 2 * LANES, 2))) for first in (0, 1))
    return cgutils.pack_array(builder, [builder.shuffle_vector(pairs, pairs, one) for one in picks])


@_on_array(types.void)
def transpose(builder: Any, array: Any, indices: Any) -> None:
    """Transpose, in place, the square of 16 vectors that starts where `load` would read."""
    first = _address(builder, array, indices)
    addresses = [builder.gep(first, [_INT(k)]) for k in range(LANES)]
    rows, half = [builder.load(one, align=_BYTES) for one in addresses], LANES // 2
    # Four perfect shuffles of the whole square exchange the bits of its rows and columns.
    zips = [_INTS([at + k // 2 + k % 2 * LANES for k in range(LANES)]) for at in (0, half)]
    for _ in range(4):
        rows = [builder.shuffle_vector(*rows[k::half], one) for k in range(half) for one in zips]
    for row, address in zip(rows, addresses, strict=True):
        builder.store(row, address, align=_BYTES)
