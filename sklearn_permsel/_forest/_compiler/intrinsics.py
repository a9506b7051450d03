"""Single instructions and hints to LLVM, for which Numba has no words."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .jit import inlined

_INT32 = ir.IntType(32)


def instruction(typer: Callable[..., Any]) -> Callable[[Any], Any]:
    """Make an intrinsic of `emit(builder, *values)`. `typer` maps their types to its signature."""

    def decorate(emit: Callable[..., Any]) -> Any:
        @wraps(emit)
        def define(_: Any, *kinds: Any) -> Any:
            return typer(*kinds), lambda context, builder, signature, values: emit(builder, *values)

        return intrinsic(define)

    return decorate


_on_int64 = instruction(lambda _: types.int64(types.int64))


def pointer_to(context: Any, builder: Any, kind: Any, array: Any, first: Any, length: Any) -> Any:
    """Emit the address of `array[first : first + length]`, checked under NUMBA_BOUNDSCHECK."""
    view = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        stop = builder.add(first, first.type(length) if isinstance(length, int) else length)
        is_before = builder.icmp_signed("<", first, first.type(0))
        with builder.if_then(builder.or_(is_before, builder.icmp_signed(">", stop, view.nitems))):
            context.call_conv.return_user_exc(builder, IndexError, ("slice is out of bounds",))
    return builder.gep(view.data, [first])


@intrinsic(prefer_literal=True)
def local_array(_: Any, kind: Any, length: Any) -> Any:
    """Return an empty array of a constant length, which lasts as long as the caller.

    If every index into it is a constant once the loops are unrolled, it lives in registers.
    """
    array = types.Array(kind.dtype, 1, "C")

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        element = context.get_data_type(array.dtype)
        with builder.goto_entry_block():
            memory = builder.alloca(ir.ArrayType(element, length.literal_value))
        view, size = context.make_array(array)(context, builder), array.dtype.bitwidth // 8
        shape, strides = ([cgutils.intp_t(n)] for n in (length.literal_value, size))
        data = builder.bitcast(memory, element.as_pointer())
        context.populate_array(
            view, data=data, shape=shape, strides=strides, itemsize=strides[0], meminfo=None
        )
        return view._getvalue()

    return array(kind, length), lower


@intrinsic
def unchecked_slice(_: Any, array: Any, first: Any, length: Any) -> Any:
    """Return `array[first : first + length]`, without the cost of clipping it to the array."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        view = context.make_array(array)(context, builder, arguments[0])
        view.data, view.nitems = pointer_to(context, builder, array, *arguments), arguments[2]
        view.shape = cgutils.pack_array(builder, [arguments[2]])
        view.meminfo = view.meminfo.type(None)  # It does not own the memory.
        return view._getvalue()

    return array(array, types.intp, types.intp), lower


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to fetch `array[index]` into the CPU's cache. Any index is safe."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        prototype = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, prototype, "llvm.prefetch.p0")
        builder.call(function, [address, _INT32(0), _INT32(3), _INT32(1)])

    return types.none(array, types.intp), lower


leading_zeros = _on_int64(lambda builder, bits: builder.ctlz(bits, cgutils.false_bit))
trailing_zeros = _on_int64(lambda builder, bits: builder.cttz(bits, cgutils.false_bit))
count_ones = _on_int64(lambda builder, bits: builder.ctpop(bits))


@inlined
def pop_lowest_bit(bits: int) -> tuple[int, int]:
    """Return the number of the lowest set bit, and the bits without it."""
    return trailing_zeros(bits), bits & (bits - 1)


@instruction(lambda: types.none())
def memory_barrier(builder: Any) -> None:
    """Keep LLVM from merging memory accesses across this point. It emits no instruction.

    That stops it from vectorising a short loop over scattered rows, and from making a masked
    write out of a read and a write. Both are slower than the plain code.
    """
    builder.asm(ir.FunctionType(ir.VoidType(), []), "", "~{memory}", [], side_effect=True)
