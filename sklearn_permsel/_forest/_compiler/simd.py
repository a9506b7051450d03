"""Short vectors for Numba, lowered to plain LLVM vector types so that any CPU can run them.

Vectors hold float32, int32 or bool. Arithmetic and comparisons use Python's operators, and a
scalar operand is repeated across the lanes. No operation is fused or reordered, so results
have the same bits on every CPU.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from .intrinsics import instruction, pointer_to
from .jit import inlined

LANES = 16  # A CPU with narrower registers takes several steps.

Vector = Any
"""Annotation for a vector inside a kernel."""

_INT16, _INT32 = ir.IntType(16), ir.IntType(32)
_HALVES = ir.VectorType(_INT16, 2 * LANES)
_ELEMENTS = {
    types.float32: ir.FloatType(),
    types.int32: _INT32,
    types.uint8: ir.IntType(8),
    types.uint16: _INT16,
    types.int16: _INT16,
    types.boolean: ir.IntType(1),
}
# For each mask of eight uint16, the bytes of those whose bit is set, and then any others.
_BYTES_TO_KEEP = b"".join(
    bytes(byte for byte in range(16) if mask >> (byte // 2) & 1).ljust(16, b"\0")
    for mask in range(256)
)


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


def _define_operator(function: Any, name: str, is_comparison: bool = False) -> None:
    def typer(left: Any, right: Any) -> Any:
        vector = _first_vector(left, right)
        return vector and vector.holding(types.boolean if is_comparison else vector.dtype)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = _first_vector(*signature.args)
        left, right = (
            _as_vector(context, builder, value, given, vector)
            for value, given in zip(arguments, signature.args, strict=True)
        )
        is_float = vector.dtype == types.float32
        if is_comparison:
            return (builder.fcmp_ordered if is_float else builder.icmp_signed)(name, left, right)
        return getattr(builder, "f" + name if is_float else name)(left, right)

    type_callable(function)(lambda _: typer)
    lower_builtin(function, _VectorType, _VectorType)(lower)
    lower_builtin(function, _VectorType, types.Number)(lower)
    lower_builtin(function, types.Number, _VectorType)(lower)


_define_operator(operator.add, "add")
_define_operator(operator.sub, "sub")
_define_operator(operator.mul, "mul")
_define_operator(operator.truediv, "div")
_define_operator(operator.and_, "and_")
_define_operator(operator.or_, "or_")
_define_operator(operator.xor, "xor")
_define_operator(operator.lshift, "shl")
_define_operator(operator.rshift, "ashr")
_define_operator(operator.gt, ">", is_comparison=True)
_define_operator(operator.eq, "==", is_comparison=True)


def _address(context: Any, builder: Any, kind: Any, arguments: Any, vector: Any) -> Any:
    """Point at the vector that starts at `array[first]`, the first two arguments."""
    address = pointer_to(context, builder, kind, arguments[0], arguments[1], vector.width)
    return builder.bitcast(address, vector.llvm().as_pointer())


@intrinsic
def load(_: Any, array: Any, first: Any) -> Any:
    """Return `array[first : first + LANES]`."""
    vector = _VectorType(array.dtype, LANES)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, arguments, vector), align=1)

    return vector(array, types.intp), lower


@intrinsic
def store(_: Any, array: Any, first: Any, vector: Any) -> Any:
    """Set `array[first : first + LANES] = vector`."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, array, arguments, vector)
        builder.store(arguments[2], address, align=4)

    return types.none(array, types.intp, vector), lower


@inlined
def add_to(array: Any, first: int, vector: Vector) -> None:
    """Set `array[first : first + LANES] += vector`."""
    store(array, first, load(array, first) + vector)


@intrinsic
def bits_at_most(_: Any, array: Any, first: Any, shift: Any, limit: Any) -> Any:
    """Return 64 bits: bit i tells if `array[first + i] + shift <= limit`.

    The elements are unsigned, and the addition wraps round.
    """
    vector = _VectorType(array.dtype, 64)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = builder.load(_address(context, builder, array, arguments, vector), align=1)
        shifts, limits = (
            _as_vector(context, builder, value, array.dtype, vector) for value in arguments[2:]
        )
        is_low = builder.icmp_unsigned("<=", builder.add(values, shifts), limits)
        return builder.bitcast(is_low, ir.IntType(64))

    return types.int64(array, types.intp, array.dtype, array.dtype), lower


@intrinsic
def bits_with(_: Any, array: Any, first: Any, mask: Any) -> Any:
    """Return 64 bits: bit i tells if `array[first + i] & mask` is not 0."""
    vector = _VectorType(array.dtype, 64)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = builder.load(_address(context, builder, array, arguments, vector), align=1)
        masked = builder.and_(
            values, _as_vector(context, builder, arguments[2], array.dtype, vector)
        )
        return builder.bitcast(
            builder.icmp_unsigned("!=", masked, masked.type(None)), ir.IntType(64)
        )

    return types.int64(array, types.intp, array.dtype), lower


@intrinsic
def store_below(_: Any, array: Any, first: Any, eight: Any, limit: Any) -> Any:
    """Store at `array[first:]` those of eight uint16 that are below `limit`, and count them.

    It overwrites eight elements. LLVM makes one shuffle of the bytes that are picked singly here.
    """
    vector, as_bytes = _VectorType(types.uint16, 8), _VectorType(types.uint8, 16).llvm()

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source = _address(context, builder, eight, (arguments[2], cgutils.intp_t(0)), vector)
        values = builder.load(source, align=2)
        limits = _as_vector(context, builder, arguments[3], types.uint16, vector)
        mask = builder.bitcast(builder.icmp_unsigned("<", values, limits), ir.IntType(8))
        mask = builder.zext(mask, cgutils.intp_t)
        table = context.insert_const_bytes(builder.module, _BYTES_TO_KEEP, "bytes_to_keep")
        picks = builder.load(
            builder.gep(builder.bitcast(table, as_bytes.as_pointer()), [mask]), align=1
        )
        values, kept = builder.bitcast(values, as_bytes), as_bytes(None)
        for place in map(_INT32, range(16)):
            byte = builder.extract_element(values, builder.extract_element(picks, place))
            kept = builder.insert_element(kept, byte, place)
        target = _address(context, builder, array, arguments, vector)
        builder.store(builder.bitcast(kept, vector.llvm()), target, align=2)
        return builder.ctpop(mask)

    return types.int64(array, types.intp, eight, types.uint16), lower


@intrinsic
def splat(_: Any, scalar: Any) -> Any:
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


@inlined
def maximum(new: Vector, old: Vector) -> Vector:
    """Take the larger value in each lane, passing over a NaN in `new`."""
    return where(new > old, new, old)


@instruction(lambda condition: types.int64(condition))
def movemask(builder: Any, condition: Any) -> Any:
    """Return an integer whose bit i is set if `condition` holds in lane i."""
    return builder.zext(builder.bitcast(condition, ir.IntType(LANES)), ir.IntType(64))


def _converter(dtype: Any, name: str) -> Any:
    result = _VectorType(dtype, LANES)

    @instruction(lambda vector: result(vector))
    def convert(builder: Any, vector: Any) -> Any:
        return getattr(builder, name)(vector, result.llvm())

    return convert


to_float = _converter(types.float32, "sitofp")
truncate = _converter(types.int32, "fptosi")
as_bits = _converter(types.int32, "bitcast")
as_floats = _converter(types.float32, "bitcast")


@intrinsic
def widen(_: Any, integers: Any) -> Any:
    """Convert narrower integers to int32."""
    result = integers.holding(types.int32)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        extend = builder.sext if integers.dtype.signed else builder.zext
        return extend(arguments[0], result.llvm())

    return result(integers), lower


@inlined
def absolute(floats: Vector) -> Vector:
    """Clear the sign of each lane."""
    return as_floats(as_bits(floats) & (2**31 - 1))


@instruction(lambda floats: floats(floats))
def square_root(builder: Any, floats: Any) -> Any:
    """Take the square root of each lane."""
    prototype = ir.FunctionType(floats.type, [floats.type])
    function = cgutils.get_or_insert_function(builder.module, prototype, f"llvm.sqrt.v{LANES}f32")
    return builder.call(function, [floats])


@instruction(lambda left, right: left(left, right))
def add_pairs(builder: Any, left: Any, right: Any) -> Any:
    """Add lanes that each hold a pair of int16."""
    total = builder.add(builder.bitcast(left, _HALVES), builder.bitcast(right, _HALVES))
    return builder.bitcast(total, left.type)


@instruction(lambda points: points(points))
def squared_norm(builder: Any, points: Any) -> Any:
    """Return x*x + y*y for each pair. LLVM turns this pattern into one instruction."""
    widened = builder.sext(builder.bitcast(points, _HALVES), ir.VectorType(_INT32, 2 * LANES))
    squares = builder.mul(widened, widened)
    picks = (points.type(list(range(first, 2 * LANES, 2))) for first in (0, 1))
    return builder.add(*(builder.shuffle_vector(squares, squares, pick) for pick in picks))
