"""Passing a named tuple between kernels as one pointer.

Numba passes a tuple as all its fields, seven words for each array. For the engine's nested
tuples, that copying is a large part of the code to compile, and of the cost of a call.
"""

import hashlib
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, intrinsic, lower_getattr_generic, models, register_model


class _Reference(types.Type):
    def __init__(self, target: Any) -> None:
        self.target = target
        digest = hashlib.sha256(target.name.encode()).hexdigest()[:8]
        super().__init__(name=f"{target.instance_class.__name__}_{digest}")

    def field(self, name: str) -> Any:
        """Return the type of a field. A nested tuple is a reference too."""
        field = self.target[self.target.fields.index(name)]
        return _Reference(field) if isinstance(field, types.BaseNamedTuple) else field


@register_model(_Reference)
class _ReferenceModel(models.PrimitiveModel):
    def __init__(self, manager: Any, reference: _Reference) -> None:
        pointer = manager.lookup(reference.target).get_value_type().as_pointer()
        super().__init__(manager, reference, pointer)


@infer_getattr
class _Fields(AttributeTemplate):
    key = _Reference

    def generic_resolve(self, reference: _Reference, name: str) -> Any:
        return reference.field(name) if name in reference.target.fields else None


@lower_getattr_generic(_Reference)
def _read_field(context: Any, builder: Any, reference: _Reference, pointer: Any, name: str) -> Any:
    address = cgutils.gep_inbounds(builder, pointer, 0, reference.target.fields.index(name))
    if isinstance(reference.field(name), _Reference):
        return address
    value = builder.load(address)
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value


@intrinsic
def by_reference(_: Any, fields: Any) -> Any:
    """Return a stand-in for a named tuple, which lasts as long as the caller. None stays None."""

    if fields == types.none:
        return types.none(fields), lambda context, *_: context.get_dummy_value()

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = cgutils.alloca_once_value(builder, arguments[0])
        # The fields are read as constants, and those reads must not move ahead of this write.
        prototype = ir.FunctionType(pointer.type, [pointer.type])
        return builder.asm(prototype, "", "=r,0,~{memory}", [pointer], side_effect=True)

    return _Reference(fields)(fields), lower
