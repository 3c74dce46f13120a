"""SIMD vectors of 16 single-precision numbers, for kernels that have to keep their sums in registers.

numba vectorises innermost loops only, and BLAS spends longer packing a patch's small matrices than multiplying them.
LLVM maps these vectors to whatever registers the processor has. Every operation is elementwise, so a result does not
depend on its neighbours. Nothing checks bounds.

numba's cache does not notice changes here: change `kernels.py` whenever you change this file.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, register_model

WIDTH = 16
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)


class _VectorType(types.Type):
    pass


_vector = _VectorType("SimdVector")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Point at the vector that starts at (array, row, column)."""
    kind = signature.args[0]
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    element = cgutils.get_item_pointer(context, builder, kind, array, arguments[1:3])
    return builder.bitcast(element, ir.VectorType(context.get_data_type(kind.dtype), WIDTH).as_pointer())


def _is_table(array: Any, *dtypes: Any) -> bool:
    return array.ndim == 2 and array.layout == "C" and array.dtype in dtypes


@intrinsic
def load(typing: Any, array: Any, row: Any, column: Any) -> Any:
    """Read `array[row, column : column + WIDTH]`, of float32 or int16."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = builder.load(_address(context, builder, signature, arguments), align=2)
        return values if array.dtype == types.float32 else builder.sitofp(values, _VECTOR)

    if _is_table(array, types.float32, types.int16):
        return _vector(array, types.intp, types.intp), generate
    return None


@intrinsic
def store(typing: Any, array: Any, row: Any, column: Any, values: Any) -> Any:
    """Write `array[row, column : column + WIDTH]`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[3], _address(context, builder, signature, arguments), align=4)
        return context.get_dummy_value()

    if _is_table(array, types.float32):
        return types.none(array, types.intp, types.intp, _vector), generate
    return None


def _repeated(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_VECTOR(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


@intrinsic
def repeat(typing: Any, array: Any, row: Any, column: Any) -> Any:
    """Put `array[row, column]` in every element."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        element = builder.bitcast(_address(context, builder, signature, arguments), ir.FloatType().as_pointer())
        return _repeated(builder, builder.load(element))

    if _is_table(array, types.float32):
        return _vector(array, types.intp, types.intp), generate
    return None


@intrinsic
def full(typing: Any, number: Any) -> Any:
    """Put a number in every element."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _repeated(builder, arguments[0])

    return _vector(types.float32), generate


@intrinsic
def multiply_add(typing: Any, first: Any, second: Any, addend: Any) -> Any:
    """Return `first * second + addend`, in one instruction where there is one."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
        return builder.call(
            cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{WIDTH}f32"), arguments
        )

    return _vector(_vector, _vector, _vector), generate


@intrinsic
def if_less(typing: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """Return `np.where(left < right, then, otherwise)`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *arguments[:2]), *arguments[2:])

    return _vector(_vector, _vector, _vector, _vector), generate


def _elementwise(instruction: str) -> Any:
    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments)

        return _vector(_vector, _vector), generate

    return apply


add = _elementwise("fadd")
subtract = _elementwise("fsub")
multiply = _elementwise("fmul")
divide = _elementwise("fdiv")


@intrinsic
def root(typing: Any, values: Any) -> Any:
    """Return the square roots."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{WIDTH}f32"), arguments)

    return _vector(_vector), generate
