"""Pointers and blocks of eight floats for the Kalman kernels.

Numba does not vectorise loops as short as a state vector, so the kernels say what is a vector.
Each operation is a Python function, which defines it and runs when compilation is off, and an
LLVM instruction or two, which LLVM maps to whatever registers the processor has.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeAlias, cast

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, datamodel

from bayestrack._compile import Function
from bayestrack._types import Floats

BLOCK = 8

# Uncompiled, a pointer is the tail of a flat array and a block is a short array.
Pointer: TypeAlias = Floats
Block: TypeAlias = Floats

_BARE = {"error_model": "numpy", "no_cfunc_wrapper": True}
_VECTOR = ir.VectorType(ir.DoubleType(), BLOCK)
_POINTER = types.CPointer(types.float64)
_ARRAY_DATA_FIELD = extending.models.ArrayModel(
    datamodel.default_manager, types.float64[::1]
).get_field_position("data")


class _BlockType(types.Type):  # type: ignore[misc]
    """Numba's name for a block held in registers."""


_BLOCK = _BlockType("Block")
extending.register_model(_BlockType)(
    lambda manager, kind: extending.models.PrimitiveModel(manager, kind, _VECTOR)
)


def inlined(function: Function) -> Function:
    """A part of a kernel. LLVM inlines it, so sizes that are constant there are constant here."""
    return cast(Function, extending.register_jitable(forceinline=True, **_BARE)(function))


def outlined(function: Function) -> Function:
    """A part of a kernel that seldom runs, and is better kept out of its loops."""
    return cast(Function, extending.register_jitable(**_BARE)(function))


def _compiles_to(signature: Any, emit: Callable[..., Any]) -> Callable[[Function], Function]:
    """In a kernel, the function becomes the instructions of `emit(builder, *arguments)`."""

    def register(function: Function) -> Function:
        @wraps(function)  # Numba binds a call's arguments by this function's parameters
        def result_type(*_: Any) -> Any:
            return signature

        extending.type_callable(function)(lambda context: result_type)
        extending.lower_builtin(function, *signature.args)(
            lambda context, builder, _, arguments: emit(builder, *arguments)
        )
        return function

    return register


def _as_block(builder: Any, pointer: Any) -> Any:
    return builder.bitcast(pointer, _VECTOR.as_pointer())


def _repeat(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), BLOCK)(None))


def _call(builder: Any, name: str, *blocks: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR] * len(blocks))
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{BLOCK}f64")
    return builder.call(function, blocks)


@_compiles_to(
    _POINTER(types.float64[::1]), lambda b, array: b.extract_value(array, _ARRAY_DATA_FIELD)
)
def start_of(array: Floats) -> Pointer:
    return array


@_compiles_to(_POINTER(_POINTER, types.int64), lambda b, pointer, by: b.gep(pointer, [by]))
def at(pointer: Pointer, offset: int) -> Pointer:
    return pointer[offset:]


def _emit_aligned(builder: Any, pointer: Any) -> Any:
    word = ir.IntType(64)
    short = builder.and_(builder.neg(builder.ptrtoint(pointer, word)), word(8 * BLOCK - 1))
    return builder.gep(pointer, [builder.lshr(short, word(3))])


@_compiles_to(_POINTER(_POINTER), _emit_aligned)
def aligned(pointer: Pointer) -> Pointer:
    """Skip up to seven floats, so that no block straddles two cache lines."""
    return pointer


@_compiles_to(
    types.none(_POINTER, _POINTER, types.int64),
    lambda b, target, source, count: cgutils.raw_memcpy(b, target, source, count, 8, align=8),
)
def copy(target: Pointer, source: Pointer, count: int) -> None:
    target[:count] = source[:count]


@_compiles_to(_BLOCK(_POINTER), lambda b, source: b.load(_as_block(b, source), align=8))
def load(source: Pointer) -> Block:
    return source[:BLOCK].copy()


def _emit_store(builder: Any, target: Any, block: Any) -> None:
    builder.store(block, _as_block(builder, target), align=8)


@_compiles_to(types.none(_POINTER, _BLOCK), _emit_store)
def store(target: Pointer, block: Block) -> None:
    target[:BLOCK] = block


@_compiles_to(_BLOCK(), lambda b: _VECTOR(None))
def zeros() -> Block:
    return np.zeros(BLOCK)


@_compiles_to(_BLOCK(_BLOCK, _BLOCK), lambda b, x, y: b.fadd(x, y))
def add(x: Block, y: Block) -> Block:
    return x + y


@_compiles_to(_BLOCK(_BLOCK, types.float64), lambda b, x, by: b.fdiv(x, _repeat(b, by)))
def divide(x: Block, by: float) -> Block:
    return x / by


@_compiles_to(
    _BLOCK(types.float64, _BLOCK, _BLOCK),
    lambda b, factor, x, y: _call(b, "fmuladd", _repeat(b, factor), x, y),
)
def multiply_add(factor: float, x: Block, y: Block) -> Block:
    return factor * x + y


@_compiles_to(
    _BLOCK(_BLOCK, _BLOCK),
    lambda b, x, floor: b.select(b.fcmp_ordered("<", _call(b, "fabs", x), floor), _VECTOR(None), x),
)
def zero_below(x: Block, floor: Block) -> Block:
    return np.where(np.abs(x) < floor, 0.0, x)


@_compiles_to(types.none(), lambda b: b.function.attributes.add("optsize"))
def keep_loops_rolled() -> None:
    """Tell LLVM not to unroll or vectorise the calling function's loops of unknown length.

    They are too short to gain from it, and it would double the time to compile. A caller that
    inlines the function and knows the lengths still unrolls them.
    """


def _emit_prefetch(builder: Any, pointer: Any) -> None:
    flag = ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [pointer.type, flag, flag, flag])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [pointer, flag(0), flag(2), flag(1)])  # to read; kept near; data


@_compiles_to(types.none(_POINTER), _emit_prefetch)
def prefetch(pointer: Pointer) -> None:
    """Start to bring a block into the cache."""
