"""Pointers and blocks of eight floats for the Kalman kernels.

Numba does not vectorise loops as short as a state vector, so the kernels say what is a vector.
They can do so in two ways, with the same code. For one series, a pointer leads to floats, and a
block is eight neighbouring ones. For eight series side by side, a pointer leads to blocks: each
*number* of the algorithm is then a block, and each comparison gives a mask.

Each operation is a Python function, which defines it and runs when compilation is off, and an
LLVM instruction or two, which LLVM maps to whatever registers the processor has.
"""

import operator
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeAlias, cast

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, datamodel, typeconv

from bayestrack._compile import Function
from bayestrack._types import Floats

BLOCK = 8

# Uncompiled, a pointer is the tail of an array, and a block is a short array.
Pointer: TypeAlias = Floats
Block: TypeAlias = Floats
Number: TypeAlias = Any  # a float, or a block
Mask: TypeAlias = Any  # a bool, or eight

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)
_VECTOR = ir.VectorType(ir.DoubleType(), BLOCK)
_ARRAY = types.float64[::1]
_DATA = extending.models.ArrayModel(datamodel.default_manager, _ARRAY).get_field_position("data")


class _Eight(types.Type):  # type: ignore[misc]
    """Numba's name for eight values in a register. Where one is due, a scalar is repeated."""

    def can_convert_from(self, context: Any, other: Any) -> Any:
        scalar = types.Float if self == _BLOCK else types.Boolean
        return typeconv.Conversion.safe if isinstance(other, scalar) else None


_BLOCK, _MASK = _Eight("Block"), _Eight("Mask")
_FLOATS, _BLOCKS = types.CPointer(types.float64), types.CPointer(_BLOCK)
extending.register_model(_Eight)(
    lambda manager, kind: extending.models.PrimitiveModel(
        manager, kind, _VECTOR if kind == _BLOCK else ir.VectorType(ir.IntType(1), BLOCK)
    )
)


@extending.lower_cast(types.Float, _Eight)  # type: ignore[untyped-decorator]
@extending.lower_cast(types.Boolean, _Eight)  # type: ignore[untyped-decorator]
def _repeat(context: Any, builder: Any, given: Any, wanted: Any, value: Any) -> Any:
    value = context.cast(builder, value, given, types.float64 if wanted == _BLOCK else types.bool_)
    first = builder.insert_element(ir.VectorType(value.type, BLOCK)(None), value, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, BLOCK)(None))


def inlined(function: Function, prunes: bool = False) -> Function:
    """A part of a kernel. LLVM inlines it, so sizes that are constant there are constant here."""
    register = extending.register_jitable(
        forceinline=True,
        error_model="numpy",
        no_cfunc_wrapper=True,
        no_rewrites=not prunes,  # they take a tenth of the time to compile
    )
    return cast(Function, register(function))


def pruned(function: Function) -> Function:
    """`inlined`, less the branches that an argument of None rules out."""
    return inlined(function, True)


def _compiles_to(
    signature_for: Callable[..., Any], emit: Callable[..., Any]
) -> Callable[[Function], Function]:
    """In a kernel, the function becomes the instructions of `emit(builder, *arguments)`."""

    def register(function: Function) -> Function:
        @wraps(function)  # Numba binds a call's arguments by this function's parameters
        def typer(*kinds: Any) -> Any:
            return signature_for(*kinds)

        extending.type_callable(function)(lambda context: typer)
        extending.lower_builtin(function, types.VarArg(types.Any))(
            lambda context, builder, _, arguments: emit(builder, *arguments)
        )
        return function

    return register


def _call(builder: Any, name: str, *values: Any) -> Any:
    kind = values[0].type
    name = f"llvm.{name}.{f'v{BLOCK}' if kind == _VECTOR else ''}f64"
    signature = ir.FunctionType(kind, [kind] * len(values))
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def _define(operation: Any, result: _Eight, operand: _Eight, emit: Callable[..., Any]) -> None:
    """Give a binary operator its meaning for blocks or masks."""
    extending.type_callable(operation)(
        lambda context: lambda a, b: result(operand, operand) if operand in (a, b) else None
    )
    extending.lower_builtin(operation, operand, operand)(
        lambda context, builder, _, arguments: emit(builder, *arguments)
    )


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


_define(operator.add, _BLOCK, _BLOCK, ir.IRBuilder.fadd)
_define(operator.sub, _BLOCK, _BLOCK, ir.IRBuilder.fsub)
_define(operator.mul, _BLOCK, _BLOCK, ir.IRBuilder.fmul)
_define(operator.truediv, _BLOCK, _BLOCK, ir.IRBuilder.fdiv)
_define(operator.and_, _MASK, _MASK, ir.IRBuilder.and_)
_define(operator.lt, _MASK, _BLOCK, _comparison("<"))
_define(operator.gt, _MASK, _BLOCK, _comparison(">"))
_define(operator.eq, _MASK, _BLOCK, _comparison("=="))


@_compiles_to(lambda _: _FLOATS(_ARRAY), lambda b, array: b.extract_value(array, _DATA))
def start_of(array: Floats) -> Pointer:
    return array


@_compiles_to(lambda _: _BLOCKS(_FLOATS), lambda b, p: b.bitcast(p, _VECTOR.as_pointer()))
def as_blocks(pointer: Pointer) -> Pointer:
    return pointer[: len(pointer) // BLOCK * BLOCK].reshape(-1, BLOCK)


@_compiles_to(lambda _: _FLOATS(_BLOCKS), lambda b, p: b.bitcast(p, _VECTOR.element.as_pointer()))
def unblocked(pointer: Pointer) -> Pointer:
    return pointer.reshape(-1)


@_compiles_to(lambda p, _: p(p, types.int64), lambda b, pointer, by: b.gep(pointer, [by]))
def at(pointer: Pointer, offset: int) -> Pointer:
    return pointer[offset:]


def _emit_aligned(builder: Any, pointer: Any) -> Any:
    short = builder.and_(builder.neg(builder.ptrtoint(pointer, _INT64)), _INT64(8 * BLOCK - 1))
    return builder.gep(pointer, [builder.lshr(short, _INT64(3))])


@_compiles_to(lambda _: _FLOATS(_FLOATS), _emit_aligned)
def aligned(pointer: Pointer) -> Pointer:
    """Skip up to seven floats, so that no block straddles two cache lines."""
    return pointer


def _emit_bytes(builder: Any, pointer: Any, count: Any) -> Any:
    end = builder.ptrtoint(builder.gep(pointer, [count]), _INT64)
    return builder.sub(end, builder.ptrtoint(pointer, _INT64))


@_compiles_to(
    lambda p: types.int64(p),
    lambda b, p: b.udiv(_INT64(8 * BLOCK), _emit_bytes(b, p.type(None), _INT64(1))),
)
def numbers_per_block(pointer: Pointer) -> int:
    return BLOCK if pointer.ndim == 1 else 1


@_compiles_to(
    lambda p, *_: types.none(p, p, types.int64),
    lambda b, target, source, count: cgutils.raw_memcpy(
        b, target, source, _emit_bytes(b, target.type(None), count), 1, align=8
    ),
)
def copy(target: Pointer, source: Pointer, count: int) -> None:
    target[:count] = source[:count]


@_compiles_to(_BLOCK, lambda b, p: b.load(b.bitcast(p, _VECTOR.as_pointer()), align=8))
def load(source: Pointer) -> Block:
    return unblocked(source)[:BLOCK].copy()


def _emit_store(builder: Any, target: Any, block: Any) -> None:
    builder.store(block, builder.bitcast(target, _VECTOR.as_pointer()), align=8)


@_compiles_to(lambda p, _: types.none(p, _BLOCK), _emit_store)
def store(target: Pointer, block: Block) -> None:
    unblocked(target)[:BLOCK] = block


def _emit_prefetch(builder: Any, pointer: Any) -> None:
    pointer = builder.bitcast(pointer, cgutils.voidptr_t)
    signature = ir.FunctionType(ir.VoidType(), [pointer.type, _INT32, _INT32, _INT32])
    function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    builder.call(function, [pointer, _INT32(0), _INT32(2), _INT32(1)])  # to read; near; data


@_compiles_to(types.none, _emit_prefetch)
def prefetch(pointer: Pointer) -> None:
    """Start to bring a block into the cache."""


@_compiles_to(_BLOCK, lambda b: _VECTOR(None))
def zeros() -> Block:
    return np.zeros(BLOCK)


@_compiles_to(lambda *_: _BLOCK(_BLOCK, _BLOCK, _BLOCK), lambda b, *xs: _call(b, "fmuladd", *xs))
def multiply_add(factor: Number, x: Block, y: Block) -> Block:
    return cast(Block, factor * x + y)


@_compiles_to(lambda x: x(x), lambda b, x: _call(b, "fabs", x))
def magnitude(x: Number) -> Number:
    return np.abs(x)


@_compiles_to(lambda x: x(x), lambda b, x: _call(b, "sqrt", x))
def sqrt(x: Number) -> Number:
    return np.sqrt(x)


@_compiles_to(lambda x: x(x), lambda b, x: _call(b, "log", x))
def log(x: Number) -> Number:
    return np.log(x)


def _where_signature(*kinds: Any) -> Any:
    if any(isinstance(kind, _Eight) for kind in kinds):
        return _BLOCK(_MASK, _BLOCK, _BLOCK)
    return types.float64(types.bool_, types.float64, types.float64)


@_compiles_to(_where_signature, ir.IRBuilder.select)
def where(mask: Mask, chosen: Number, otherwise: Number) -> Number:
    return cast(Any, np.where)(mask, chosen, otherwise)[()]


def _emit_any(builder: Any, mask: Any) -> Any:
    bits = ir.IntType(getattr(mask.type, "count", 1))
    return builder.icmp_unsigned("!=", builder.bitcast(mask, bits), bits(0))


@_compiles_to(types.bool_, _emit_any)
def any_of(mask: Mask) -> bool:
    return bool(np.any(mask))


@_compiles_to(
    types.float64, lambda b, x: b.extract_element(x, _INT32(0)) if x.type == _VECTOR else x
)
def first_of(x: Number) -> float:
    return float(np.ravel(x)[0])


@_compiles_to(types.none, lambda b: b.function.attributes.add("optsize"))
def keep_loops_rolled() -> None:
    """Tell LLVM not to unroll or vectorise the calling function's loops of unknown length.

    They are too short to gain from it, and it would double the time to compile. A caller that
    inlines the function and knows the lengths still unrolls them.
    """
