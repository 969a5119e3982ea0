"""A SIMD vector of float32 for Numba, whose own loops do not keep a row in registers."""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
# Four vectors must fit in the registers, with room for operands.
LANES = 64 if "+avx512f" in _FEATURES else 16
HAS_BFLOAT16 = "+avx512bf16" in _FEATURES

_I16, _I32, _I64 = ir.IntType(16), ir.IntType(32), ir.IntType(64)
_FLOATS, _INTS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(_I32, LANES)
_SHORTS = ir.VectorType(_I16, LANES)
_NAME = f"v{LANES}f32"
# A sum of rows is alone in the registers, so it can be this wide on any processor.
SUM_WIDTH = 64
_SUMS = ir.VectorType(ir.FloatType(), SUM_WIDTH)


class _Lanes(types.Type):
    pass


lanes, row_sum = _Lanes("lanes"), _Lanes("row_sum")
register_model(_Lanes)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS if kind == lanes else _SUMS)
)


def _instruction(result: types.Type) -> Callable[[Callable], Any]:
    """Turn `emit(builder, *operands)` into a function that Numba kernels can call.

    Arrays arrive as Numba's array structures and integers as int64.
    """

    def define(emit: Callable) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            operands = []
            for kind, value in zip(
                signature.args[0], cgutils.unpack_tuple(builder, values[0]), strict=True
            ):
                if isinstance(kind, types.Array):
                    value = context.make_array(kind)(context, builder, value)
                elif isinstance(kind, types.Integer):
                    value = context.cast(builder, value, kind, types.int64)
                operands.append(value)
            return emit(builder, *operands) or context.get_dummy_value()

        return intrinsic(lambda _, *kinds: (result(types.StarArgTuple(kinds)), generate))

    return define


def _call(builder: Any, name: str, result: ir.Type, *operands: Any) -> Any:
    kind = ir.FunctionType(result, [operand.type for operand in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), operands)


def _shuffle(builder: Any, first: Any, second: Any, picks: Any) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_I32, len(picks))(list(picks)))


def _repeat(builder: Any, scalar: Any, count: int = LANES) -> Any:
    vector = builder.insert_element(ir.VectorType(scalar.type, count)(None), scalar, _I32(0))
    return _shuffle(builder, vector, vector, [0] * count)


def _constant(value: float, kind: ir.VectorType = _FLOATS) -> Any:
    return kind([value] * kind.count)


def _fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return _call(builder, f"llvm.fmuladd.{_NAME}", _FLOATS, a, b, c)


def _address(builder: Any, matrix: Any, row: Any, start: Any) -> Any:
    width = builder.extract_value(matrix.shape, 1)
    cell = builder.gep(matrix.data, [builder.add(builder.mul(row, width), start)])
    return builder.bitcast(cell, _FLOATS.as_pointer())


def _left(builder: Any, matrix: Any, start: Any) -> Any:
    """How many columns there are from `start` on."""
    return builder.sub(builder.extract_value(matrix.shape, 1), start)


def _inside(builder: Any, left: Any, count: int = LANES) -> Any:
    numbers = ir.VectorType(_I32, count)(list(range(count)))
    return builder.icmp_signed("<", numbers, _repeat(builder, builder.trunc(left, _I32), count))


def _read(builder: Any, address: Any, kind: ir.VectorType, left: Any) -> Any:
    """A vector of which only the first `left` values exist. The others are zero."""
    loaded, whole = cgutils.alloca_once(builder, kind), kind.count
    name, size = ("i16", 2) if kind.element == _I16 else ("f32", 4)

    def read(counts: list[int]) -> None:
        """Masked loads are slow, so the widths that two or four ranks leave have plain ones."""
        if not counts:
            operands = address, _I32(size), _inside(builder, left, whole), _constant(0, kind)
            found = _call(builder, f"llvm.masked.load.v{whole}{name}.p0", kind, *operands)
            builder.store(found, loaded)
            return
        short = ir.VectorType(kind.element, counts[0])
        fits = builder.icmp_signed(">=" if short == kind else "==", left, _I64(short.count))
        with builder.if_else(fits, likely=True) as (plain, other):
            with plain:
                first = builder.load(builder.bitcast(address, short.as_pointer()), align=size)
                picks = [min(lane, short.count) for lane in range(whole)]
                builder.store(_shuffle(builder, first, short(None), picks), loaded)
            with other:
                read(counts[1:])

    address = builder.bitcast(address, kind.as_pointer())
    read([whole, whole // 2, whole // 4])
    return builder.load(loaded)


@_instruction(lanes)
def splat(builder: Any, value: Any) -> Any:
    """The same float in every lane."""
    return _repeat(builder, builder.fptrunc(value, ir.FloatType()))


def _holds_bfloat16(matrix: Any) -> bool:
    return bool(matrix.data.type.pointee == _I16)


def _place(builder: Any, matrix: Any, row: Any, start: Any) -> tuple[Any, Any, str, int]:
    """The address of a vector in a matrix, with its stored type, that type's name and alignment."""
    kind, name, size = (
        (_SHORTS, f"v{LANES}i16", 2) if _holds_bfloat16(matrix) else (_FLOATS, _NAME, 4)
    )
    return (
        builder.bitcast(_address(builder, matrix, row, start), kind.as_pointer()),
        kind,
        name,
        size,
    )


def _rounded(builder: Any, vector: Any) -> Any:
    """Bits whose upper halves are the nearest bfloat16."""
    return builder.add(builder.bitcast(vector, _INTS), _constant(0x8000, _INTS))


@_instruction(lanes)
def load(builder: Any, matrix: Any, row: Any, start: Any) -> Any:
    """`matrix[row, start : start + LANES]` of a C-ordered matrix, zero past the row's end.

    An int16 matrix holds bfloat16 values.
    """
    address, kind, _, _ = _place(builder, matrix, row, start)
    loaded = _read(builder, address, kind, _left(builder, matrix, start))
    if kind == _FLOATS:
        return loaded
    bits = builder.shl(builder.zext(loaded, _INTS), _constant(16, _INTS))
    return builder.bitcast(bits, _FLOATS)


@_instruction(types.none)
def store(builder: Any, matrix: Any, row: Any, start: Any, vector: Any) -> None:
    """The inverse of `load`."""
    address, kind, name, size = _place(builder, matrix, row, start)
    if kind == _SHORTS:
        vector = builder.trunc(builder.lshr(_rounded(builder, vector), _constant(16, _INTS)), kind)
    is_full = builder.icmp_signed(">=", left := _left(builder, matrix, start), _I64(LANES))
    with builder.if_else(is_full, likely=True) as (full, short):
        with full:
            builder.store(vector, address, align=size)
        with short:
            operands = vector, address, _I32(size), _inside(builder, left)
            _call(builder, f"llvm.masked.store.{name}.p0", ir.VoidType(), *operands)


def _prefetch(builder: Any, matrix: Any, row: Any, start: Any, count: int = LANES) -> None:
    """It stays within the row, or a narrow table would fetch the next row too."""
    last = builder.sub(_left(builder, matrix, start), _I64(1))
    for line in range(0, count, 32 if _holds_bfloat16(matrix) else 16):
        offset = _call(builder, "llvm.smin.i64", _I64, _I64(line), last) if line else _I64(0)
        address = _address(builder, matrix, row, builder.add(start, offset))
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _I32(0), _I32(3), _I32(1))


# These start fetching what `load` and `add_row` will read.
prefetch = _instruction(types.none)(_prefetch)
prefetch_row = _instruction(types.none)(partial(_prefetch, count=SUM_WIDTH))


@_instruction(row_sum)
def no_rows(builder: Any) -> Any:
    return _constant(0, _SUMS)


@_instruction(row_sum)
def add_row(builder: Any, total: Any, factor: Any, matrix: Any, row: Any, start: Any) -> Any:
    """`total + factor * matrix[row, start : start + SUM_WIDTH]`, which `part` reads.

    A bfloat16 matrix must have an even width. Its even columns are summed apart from its odd ones,
    which spares a shuffle for each row.
    """
    address, left = _address(builder, matrix, row, start), _left(builder, matrix, start)
    if _holds_bfloat16(matrix):
        floats, ints = (ir.VectorType(each, SUM_WIDTH // 2) for each in (ir.FloatType(), _I32))
        pairs = builder.bitcast(_read(builder, address, floats, builder.ashr(left, _I64(1))), ints)
        even = builder.shl(pairs, _constant(16, ints))
        odd = builder.and_(pairs, _constant(-65536, ints))
        values = builder.bitcast(_shuffle(builder, even, odd, range(SUM_WIDTH)), _SUMS)
    else:
        values = _read(builder, address, _SUMS, left)
    factors = _repeat(builder, factor, SUM_WIDTH)
    return _call(builder, f"llvm.fmuladd.v{SUM_WIDTH}f32", _SUMS, factors, values, total)


@_instruction(lanes)
def part(builder: Any, total: Any, matrix: Any, first: Any) -> Any:
    """The columns from `first` on, of a sum of this matrix's rows."""
    if _holds_bfloat16(matrix):
        picks = [column // 2 + column % 2 * SUM_WIDTH // 2 for column in range(SUM_WIDTH)]
        total = _shuffle(builder, total, total, picks)
    cells = builder.bitcast(cgutils.alloca_once_value(builder, total), ir.FloatType().as_pointer())
    address = builder.bitcast(builder.gep(cells, [first]), _FLOATS.as_pointer())
    return builder.load(address, align=4)


@_instruction(lanes)
def add_scaled(builder: Any, total: Any, factor: Any, vector: Any) -> Any:
    """`total + factor * vector`, for a float factor."""
    return _fma(builder, _repeat(builder, factor), vector, total)


@_instruction(lanes)
def add_term(builder: Any, total: Any, cell: Any, vector: Any) -> Any:
    """A term of a matrix product, in the format that the left matrix's dtype names.

    For float32 it is `add_scaled`. An int32 cell and each lane hold two bfloat16 (see `pair_up`),
    and their dot product is added.
    """
    if cell.type == _I64:
        return _add_pair_dots(builder, total, cell, vector)
    return _fma(builder, _repeat(builder, cell), vector, total)


def _add_pair_dots(builder: Any, total: Any, factor: Any, vector: Any) -> Any:
    pairs = _repeat(builder, builder.trunc(factor, _I32)), builder.bitcast(vector, _INTS)
    parts = []
    for start in range(0, LANES, 16):
        operands = [_shuffle(builder, x, x, range(start, start + 16)) for x in (total, *pairs)]
        parts.append(
            _call(builder, "llvm.x86.avx512bf16.dpbf16ps.512", operands[0].type, *operands)
        )
    halves = [_shuffle(builder, parts[half], parts[half + 1], range(32)) for half in (0, 2)]
    return _shuffle(builder, halves[0], halves[1], range(64))


@_instruction(lanes)
def pair_up(builder: Any, low: Any, high: Any) -> Any:
    """Round two vectors to bfloat16 and put one value of each in every lane."""
    low = builder.lshr(_rounded(builder, low), _constant(16, _INTS))
    high = builder.and_(_rounded(builder, high), _constant(-65536, _INTS))
    return builder.bitcast(builder.or_(low, high), _FLOATS)


@_instruction(lanes)
def exp2(builder: Any, x: Any) -> Any:
    """2 ** x to six digits, and never so small that later products turn denormal."""
    x = builder.select(builder.fcmp_ordered("<", x, _constant(-100)), _constant(-100), x)
    # Adding 1.5 * 2 ** 23 leaves the nearest integer in the low bits.
    shifted = builder.fadd(x, _constant(1.5 * 2**23))
    fraction = builder.fsub(x, builder.fsub(shifted, _constant(1.5 * 2**23)))
    series = _constant(math.log(2) ** 5 / 120)
    for power in range(4, -1, -1):
        term = _constant(math.log(2) ** power / math.factorial(power))
        series = _fma(builder, series, fraction, term)
    exponent = builder.shl(builder.bitcast(shifted, _INTS), _constant(23, _INTS))
    return builder.bitcast(builder.add(builder.bitcast(series, _INTS), exponent), _FLOATS)


@_instruction(lanes)
def if_positive(builder: Any, x: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", x, _constant(0)), then, otherwise)


@_instruction(types.float32)
def add_up(builder: Any, vector: Any) -> Any:
    width = LANES
    while width := width // 2:
        halves = (_shuffle(builder, vector, vector, range(s, s + width)) for s in (0, width))
        vector = builder.fadd(*halves)
    return builder.extract_element(vector, _I32(0))


@_instruction(types.uint64)
def above(builder: Any, vector: Any, limit: Any) -> Any:
    """A bit for each lane that exceeds `limit`."""
    flags = builder.fcmp_ordered(">", vector, _repeat(builder, limit))
    return builder.zext(builder.bitcast(flags, ir.IntType(LANES)), _I64)


def _define_operator(symbol: Callable, name: str) -> None:
    type_callable(symbol)(lambda _: lambda a, b: lanes if a == b == lanes else None)
    lower_builtin(symbol, lanes, lanes)(lambda _, builder, __, xs: getattr(builder, name)(*xs))


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
