"""Single instructions and hints to LLVM, for which Numba has no words."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_INT32 = ir.IntType(32)


@intrinsic
def load_word(_: Any, array: Any, place: Any) -> Any:
    """Read eight bytes from `array[place]` on, as one integer with the first of them lowest."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(64).as_pointer())
        return builder.load(address, align=1)

    return types.int64(array, types.intp), lower


@intrinsic
def part(_: Any, array: Any, first: Any, length: Any) -> Any:
    """Return `array[first : first + length]`, without the cost of clipping it to the array."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        view = context.make_array(array)(context, builder, arguments[0])
        view.data, view.nitems = builder.gep(view.data, [arguments[1]]), arguments[2]
        view.shape = cgutils.pack_array(builder, [arguments[2]])
        return view._getvalue()

    return array(array, types.intp, types.intp), lower


@intrinsic
def prefetch(_: Any, array: Any, place: Any) -> Any:
    """Start to fetch `array[place]` into the cache. Any place is safe."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        prototype = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, prototype, "llvm.prefetch.p0")
        builder.call(function, [address, _INT32(0), _INT32(3), _INT32(1)])
        return context.get_dummy_value()

    return types.none(array, types.intp), lower


def _bit_counter(instruction: str, *options: Any) -> Any:
    @intrinsic
    def count(_: Any, bits: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(arguments[0], *options)

        return types.int64(types.int64), lower

    return count


leading_zeros = _bit_counter("ctlz", cgutils.false_bit)
trailing_zeros = _bit_counter("cttz", cgutils.false_bit)
count_ones = _bit_counter("ctpop")


@intrinsic
def as_written(_: Any) -> Any:
    """Keep LLVM from merging memory accesses across this point. It emits no instruction.

    That stops it from vectorising a short loop over scattered rows, and from making a masked
    write out of a read and a write. Both are slower than the plain code.
    """

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.asm(ir.FunctionType(ir.VoidType(), []), "", "~{memory}", [], side_effect=True)
        return context.get_dummy_value()

    return types.none(), lower


@intrinsic
def opaque(_: Any, number: Any) -> Any:
    """Return an integer as it is, but keep LLVM from merging the steps before and after."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        prototype = ir.FunctionType(arguments[0].type, [arguments[0].type])
        return builder.asm(prototype, "", "=r,0", arguments, side_effect=False)

    return types.int64(types.int64), lower
