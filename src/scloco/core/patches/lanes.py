"""Vectors of 16 single-precision numbers, for kernels that have to keep their sums in registers.

numba vectorises innermost loops only, and BLAS spends longer packing a patch's small matrices than multiplying them.
LLVM maps these vectors to whatever registers the processor has. No operation mixes lanes, so a lane's result does not
depend on its neighbours. Nothing checks bounds.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, register_model

LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _LanesType(types.Type):
    pass


_lanes = _LanesType("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Point at the vector that starts at (array, row, column)."""
    kind, array = signature.args[0], context.make_array(signature.args[0])(context, builder, arguments[0])
    element = cgutils.get_item_pointer(context, builder, kind, array, arguments[1:3])
    return builder.bitcast(element, ir.VectorType(context.get_data_type(kind.dtype), LANES).as_pointer())


def _is_table(array: Any, *dtypes: Any) -> bool:
    return array.ndim == 2 and array.layout == "C" and array.dtype in dtypes


@intrinsic
def load(typing: Any, array: Any, row: Any, column: Any) -> Any:
    """Read `array[row, column : column + LANES]`, of float32 or int16."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = builder.load(_address(context, builder, signature, arguments), align=2)
        return values if array.dtype == types.float32 else builder.sitofp(values, _VECTOR)

    if _is_table(array, types.float32, types.int16):
        return _lanes(array, types.intp, types.intp), generate
    return None


@intrinsic
def store(typing: Any, array: Any, row: Any, column: Any, values: Any) -> Any:
    """Write `array[row, column : column + LANES]`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[3], _address(context, builder, signature, arguments), align=4)
        return context.get_dummy_value()

    return (types.none(array, types.intp, types.intp, _lanes), generate) if _is_table(array, types.float32) else None


def _repeated(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_VECTOR(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


@intrinsic
def repeat(typing: Any, array: Any, row: Any, column: Any) -> Any:
    """Put `array[row, column]` in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        element = builder.bitcast(_address(context, builder, signature, arguments), ir.FloatType().as_pointer())
        return _repeated(builder, builder.load(element))

    return (_lanes(array, types.intp, types.intp), generate) if _is_table(array, types.float32) else None


@intrinsic
def full(typing: Any, number: Any) -> Any:
    """Put a number in every lane."""
    return _lanes(types.float32), lambda context, builder, signature, arguments: _repeated(builder, arguments[0])


@intrinsic
def multiply_add(typing: Any, first: Any, second: Any, addend: Any) -> Any:
    """Return `first * second + addend`, in one instruction where there is one."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
        return builder.call(
            cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{LANES}f32"), arguments
        )

    return _lanes(_lanes, _lanes, _lanes), generate


@intrinsic
def if_less(typing: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """Return `np.where(left < right, then, otherwise)`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *arguments[:2]), *arguments[2:])

    return _lanes(_lanes, _lanes, _lanes, _lanes), generate


def _lane_by_lane(instruction: str) -> Any:
    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        return _lanes(_lanes, _lanes), lambda context, builder, signature, arguments: getattr(builder, instruction)(
            *arguments
        )

    return apply


add, subtract, multiply, divide = map(_lane_by_lane, ["fadd", "fsub", "fmul", "fdiv"])


@intrinsic
def root(typing: Any, values: Any) -> Any:
    """Return the square roots."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{LANES}f32"), arguments)

    return _lanes(_lanes), generate
