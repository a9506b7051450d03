"""Short vectors for Numba, lowered to plain LLVM vector types so that any CPU can run them.

Vectors hold float32, int32 or bool. Arithmetic and comparisons use Python's operators, and a
scalar operand is repeated across the lanes. No operation is fused or reordered, so results
have the same bits on every CPU.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 8
WIDE_LANES = 2 * LANES

Vector = Any
"""Annotation for a vector inside a kernel."""

_INT16, _INT32 = ir.IntType(16), ir.IntType(32)
_ELEMENTS = {
    types.float32: ir.FloatType(),
    types.int32: _INT32,
    types.uint8: ir.IntType(8),
    types.uint16: _INT16,
    types.boolean: ir.IntType(1),
}


class _VectorType(types.Type):
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(name=f"{dtype}x{width}")

    def llvm(self) -> Any:
        return ir.VectorType(_ELEMENTS[self.dtype], self.width)

    def holding(self, dtype: Any) -> "_VectorType":
        return _VectorType(dtype, self.width)


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: _VectorType) -> None:
        super().__init__(manager, vector_type, vector_type.llvm())


def _as_vector(context: Any, builder: Any, value: Any, given: Any, wanted: _VectorType) -> Any:
    if isinstance(given, _VectorType):
        return value
    scalar = context.cast(builder, value, given, wanted.dtype)
    first = builder.insert_element(wanted.llvm()(None), scalar, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, wanted.width)(None))


def _first_vector(*operands: Any) -> Any:
    return next((operand for operand in operands if isinstance(operand, _VectorType)), None)


def _define_operator(function: Any, emit: Callable[..., Any], result_dtype: Any = None) -> None:
    def typer(left: Any, right: Any) -> Any:
        vector = _first_vector(left, right)
        return vector and vector.holding(result_dtype or vector.dtype)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = _first_vector(*signature.args)
        left, right = (
            _as_vector(context, builder, value, given, vector)
            for value, given in zip(arguments, signature.args, strict=True)
        )
        return emit(builder, vector.dtype == types.float32, left, right)

    type_callable(function)(lambda _: typer)
    lower_builtin(function, _VectorType, _VectorType)(lower)
    lower_builtin(function, _VectorType, types.Number)(lower)
    lower_builtin(function, types.Number, _VectorType)(lower)


def _define_arithmetic(function: Any, instruction: str) -> None:
    def emit(builder: Any, is_float: bool, left: Any, right: Any) -> Any:
        return getattr(builder, "f" + instruction if is_float else instruction)(left, right)

    _define_operator(function, emit)


def _define_comparison(function: Any, symbol: str) -> None:
    def emit(builder: Any, is_float: bool, left: Any, right: Any) -> Any:
        return (builder.fcmp_ordered if is_float else builder.icmp_signed)(symbol, left, right)

    _define_operator(function, emit, types.boolean)


_define_arithmetic(operator.add, "add")
_define_arithmetic(operator.sub, "sub")
_define_arithmetic(operator.mul, "mul")
_define_arithmetic(operator.truediv, "div")
_define_arithmetic(operator.and_, "and_")
_define_arithmetic(operator.or_, "or_")
_define_arithmetic(operator.xor, "xor")
_define_arithmetic(operator.lshift, "shl")
_define_arithmetic(operator.rshift, "ashr")
_define_comparison(operator.gt, ">")
_define_comparison(operator.eq, "==")


def _address(context: Any, builder: Any, signature: Any, arguments: Any, vector: Any) -> Any:
    """Point at the vector that starts at `array[index]`, the first two arguments."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    index = [
        context.cast(builder, value, given, types.intp)
        for value, given in zip(
            cgutils.unpack_tuple(builder, arguments[1]), index_type, strict=True
        )
    ]
    if context.enable_boundscheck:
        last = builder.add(index[-1], index[-1].type(vector.width - 1))
        cgutils.get_item_pointer(
            context, builder, array_type, array, [*index[:-1], last], boundscheck=True
        )
    first = cgutils.get_item_pointer(context, builder, array_type, array, index)
    return builder.bitcast(first, vector.llvm().as_pointer())


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Read `LANES` elements along the last axis, from the tuple `index` on."""
    vector = _VectorType(array.dtype, LANES)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, vector), align=4)

    return vector(array, index), lower


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write `vector` along the last axis, from the tuple `index` on."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments, vector)
        builder.store(arguments[2], address, align=4)
        return context.get_dummy_value()

    return types.none(array, index, vector), lower


@intrinsic
def gather(_: Any, matrix: Any, lines: Any, place: Any) -> Any:
    """Return `matrix[lines, place]` as int32, for a matrix of int32 or of unsigned elements."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(matrix)(context, builder, arguments[0])
        gathered = _VectorType(matrix.dtype, lines.width).llvm()(None)
        for lane in map(_INT32, range(lines.width)):
            line = builder.zext(builder.extract_element(arguments[1], lane), arguments[2].type)
            address = cgutils.get_item_pointer(
                context,
                builder,
                matrix,
                array,
                [line, arguments[2]],
                boundscheck=context.enable_boundscheck,
            )
            gathered = builder.insert_element(gathered, builder.load(address), lane)
        return builder.zext(gathered, lines.llvm())

    return lines(matrix, lines, types.intp), lower


@intrinsic
def bits_at_most(_: Any, array: Any, index: Any, shift: Any, limit: Any) -> Any:
    """Return a bit for each of 64 unsigned elements from `index` on: is `it + shift <= limit`?

    The addition wraps round.
    """
    vector = _VectorType(array.dtype, 64)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = builder.load(_address(context, builder, signature, arguments, vector), align=1)
        shifts, limits = (
            _as_vector(context, builder, value, array.dtype, vector) for value in arguments[2:]
        )
        is_low = builder.icmp_unsigned("<=", builder.add(values, shifts), limits)
        return builder.bitcast(is_low, ir.IntType(64))

    return types.int64(array, index, array.dtype, array.dtype), lower


@intrinsic
def move_in_order(_: Any, array: Any, source: Any, target: Any, order: Any) -> Any:
    """Copy 16 bytes within an array, from one place to another, in the `order` given by 16 more."""
    vector = _VectorType(types.uint8, 16).llvm()

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data, picks = (
            context.make_array(signature.args[i])(context, builder, arguments[i]).data
            for i in (0, 3)
        )
        read, written = (builder.gep(data, [place]) for place in arguments[1:3])
        values, picks = (
            builder.load(builder.bitcast(at, vector.as_pointer()), align=1) for at in (read, picks)
        )
        moved = vector(None)
        for lane in map(_INT32, range(16)):
            value = builder.extract_element(values, builder.extract_element(picks, lane))
            moved = builder.insert_element(moved, value, lane)
        builder.store(moved, builder.bitcast(written, vector.as_pointer()), align=1)
        return context.get_dummy_value()

    return types.none(array, types.intp, types.intp, order), lower


@intrinsic
def repeat(_: Any, scalar: Any) -> Any:
    """Fill `LANES` lanes with a number, as float32 or int32."""
    vector = _VectorType(types.float32 if isinstance(scalar, types.Float) else types.int32, LANES)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _as_vector(context, builder, arguments[0], signature.args[0], vector)

    return vector(scalar), lower


@intrinsic
def where(_: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    """Choose lane by lane; one of the two choices may be a scalar."""
    vector = _first_vector(chosen, otherwise)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        choices = (
            _as_vector(context, builder, arguments[i], signature.args[i], vector) for i in (1, 2)
        )
        return builder.select(arguments[0], *choices)

    return vector(condition, chosen, otherwise), lower


@intrinsic
def lane_bits(_: Any, condition: Any) -> Any:
    """Return an integer whose bit i is set if `condition` holds in lane i."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        packed = builder.bitcast(arguments[0], ir.IntType(condition.width))
        return builder.zext(packed, ir.IntType(64))

    return types.int64(condition), lower


def _converter(dtype: Any, instruction: str) -> Any:
    @intrinsic
    def convert(_: Any, vector: Any) -> Any:
        result = vector.holding(dtype)

        def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(arguments[0], result.llvm())

        return result(vector), lower

    return convert


to_float = _converter(types.float32, "sitofp")
truncate = _converter(types.int32, "fptosi")
as_bits = _converter(types.int32, "bitcast")
as_floats = _converter(types.float32, "bitcast")


@intrinsic
def square_root(_: Any, vector: Any) -> Any:
    """Take the square root of each lane."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        prototype = ir.FunctionType(vector.llvm(), [vector.llvm()])
        name = f"llvm.sqrt.v{vector.width}f32"
        function = cgutils.get_or_insert_function(builder.module, prototype, name)
        return builder.call(function, arguments)

    return vector(vector), lower


@intrinsic
def add_points(_: Any, left: Any, right: Any) -> Any:
    """Add lanes that each hold a point of the plane as two int16."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        halves = ir.VectorType(_INT16, 2 * left.width)
        total = builder.add(*(builder.bitcast(value, halves) for value in arguments))
        return builder.bitcast(total, left.llvm())

    return left(left, right), lower


@intrinsic
def squared_norm(_: Any, points: Any) -> Any:
    """Return x*x + y*y for each point. LLVM turns this pattern into one instruction."""
    n_halves = 2 * points.width

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        halves = builder.bitcast(arguments[0], ir.VectorType(_INT16, n_halves))
        widened = builder.sext(halves, ir.VectorType(_INT32, n_halves))
        squares = builder.mul(widened, widened)
        picks = (points.llvm()(list(range(first, n_halves, 2))) for first in (0, 1))
        return builder.add(*(builder.shuffle_vector(squares, squares, pick) for pick in picks))

    return points(points), lower
