"""The LLVM instructions of `subspace2d.core.vectors`, given to Numba through its extension API.

They name no processor: LLVM splits a vector among the registers that the machine has.
"""

import inspect
import operator
from collections.abc import Callable, Sequence
from typing import TypeAlias, TypeVar, cast

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from subspace2d.core import vectors
from subspace2d.core.vectors import DOUBLES, ROWS, SINGLES

Builder: TypeAlias = ir.IRBuilder
Value: TypeAlias = ir.Value
Kind = TypeVar("Kind", bound=types.Type)

_INDEX, _WORD = ir.IntType(32), ir.IntType(64)


class VectorType(types.Type):
    """The Numba type of a vector."""

    def __init__(self, dtype: types.Float) -> None:
        self.dtype, self.lanes = dtype, 8 * vectors.BYTES // dtype.bitwidth
        super().__init__(f"Vector({dtype})")


register_model(VectorType)(
    lambda manager, kind: models.PrimitiveModel(
        manager, kind, ir.VectorType(manager[kind.dtype].get_value_type(), kind.lanes)
    )
)


def _define(
    function: Callable[..., object],
    emit: Callable[..., Value | list[Value] | None],
    kinds: Sequence[type],
    result: Callable[[Kind], types.Type],
) -> None:
    """Compile calls with these kinds of argument. ``result`` types them from the first.

    ``emit`` gets the builder and the arguments, with each array as a pointer to its entries.
    """

    def typer(*given: types.Type) -> types.Type | None:
        if not all(map(isinstance, given, kinds)):
            return None
        if any(getattr(kind, "layout", "C") != "C" for kind in given):
            return None
        return result(cast(Kind, given[0]))

    def lower(context, builder, signature, values):  # type: ignore[no-untyped-def]
        def plain(kind: types.Type, value: Value) -> Value | list[Value]:
            if isinstance(kind, types.Array):
                return context.make_array(kind)(context, builder, value).data
            is_whole = isinstance(kind, types.Integer)
            return context.cast(builder, value, kind, types.int64) if is_whole else value

        value = emit(builder, *map(plain, signature.args, values))
        if isinstance(value, list):
            return context.make_tuple(builder, signature.return_type, value)
        return context.get_dummy_value() if signature.return_type == types.none else value

    typer.__signature__ = inspect.signature(function)  # type: ignore[attr-defined]
    type_callable(function)(lambda _: typer)
    lower_builtin(function, *kinds)(lower)


def _full(entries: Value) -> ir.VectorType:
    """The vector type of the numbers that are pointed to."""
    is_single = entries.type.pointee == ir.FloatType()
    return ir.VectorType(*((ir.FloatType(), SINGLES) if is_single else (ir.DoubleType(), DOUBLES)))


def _ahead(builder: Builder, at: Value, step: Value, count: Value | int) -> Value:
    return builder.add(at, builder.mul(step, _WORD(count) if isinstance(count, int) else count))


def _shuffle(builder: Builder, a: Value, b: Value, lanes: list[int]) -> Value:
    return builder.shuffle_vector(a, b, ir.VectorType(_INDEX, len(lanes))(lanes))


def _spread(builder: Builder, number: Value, count: int) -> Value:
    first = builder.insert_element(ir.VectorType(number.type, count)(None), number, _INDEX(0))
    return _shuffle(builder, first, first, [0] * count)


def _sums(
    builder: Builder, count: Value, starts: list[Value], turn: Callable[..., list[Value]]
) -> list[Value]:
    """A loop in which ``turn(index, *sums)`` gives the next sums."""
    before, (test, body, after) = builder.block, (builder.append_basic_block() for _ in range(3))
    builder.branch(test)
    builder.position_at_end(test)
    firsts = [_WORD(0), *starts]
    index, *sums = carried = [builder.phi(first.type) for first in firsts]
    builder.cbranch(builder.icmp_signed("<", index, count), body, after)
    builder.position_at_end(body)
    following = [builder.add(index, _WORD(1)), *turn(index, *sums)]
    for variable, first, later in zip(carried, firsts, following, strict=True):
        variable.add_incoming(first, before)
        variable.add_incoming(later, body)
    builder.branch(test)
    builder.position_at_end(after)
    return sums


def _load(builder: Builder, entries: Value, at: Value, count: int | None = None) -> Value:
    kind = _full(entries) if count is None else ir.VectorType(entries.type.pointee, count)
    return builder.load(builder.bitcast(builder.gep(entries, [at]), kind.as_pointer()), align=1)


def _store(builder: Builder, entries: Value, at: Value, vector: Value) -> None:
    place = builder.bitcast(builder.gep(entries, [at]), vector.type.as_pointer())
    builder.store(vector, place, align=1)


def _add_to(builder: Builder, entries: Value, at: Value, vector: Value) -> None:
    before = _load(builder, entries, at, vector.type.count)
    _store(builder, entries, at, builder.fadd(before, builder.fpext(vector, before.type)))


def _broadcast(builder: Builder, entries: Value, at: Value) -> Value:
    return _spread(builder, builder.load(builder.gep(entries, [at])), _full(entries).count)


def _columns(builder: Builder, entries: Value, at: Value, step: Value) -> list[Value]:
    kind = _full(entries)
    rows, size = range(kind.count), kind.count
    lines = [_load(builder, entries, _ahead(builder, at, step, row), size) for row in rows]
    for span in (2**power for power in range(size.bit_length() - 1)):
        # Swap the off-diagonal quarters of every block of twice this size.
        low = [lane + size - span if lane & span else lane for lane in rows]
        high = [lane + span for lane in low]
        lines = [
            _shuffle(builder, lines[row & ~span], lines[row | span], high if row & span else low)
            for row in rows
        ]
    return [line if line.type == kind else builder.uitofp(line, kind) for line in lines]


def _product(builder: Builder, *arguments: Value) -> list[Value]:
    a, at, down, along, b, start, step, depth = arguments
    rows = [_ahead(builder, at, down, row) for row in range(ROWS)]

    def turn(index: Value, *sums: Value) -> list[Value]:
        vector = _load(builder, b, _ahead(builder, start, step, index))
        factors = (_broadcast(builder, a, _ahead(builder, row, along, index)) for row in rows)
        return [
            builder.fadd(s, builder.fmul(vector, f)) for s, f in zip(sums, factors, strict=True)
        ]

    return _sums(builder, depth, [_full(b)(None)] * ROWS, turn)


def _all_positive(builder: Builder, vector: Value) -> Value:
    bits = ir.IntType(vector.type.count)
    lanes = builder.bitcast(builder.fcmp_ordered(">", vector, vector.type(None)), bits)
    return builder.icmp_signed("==", lanes, bits(-1))


def _where_above(builder: Builder, a: Value, b: Value, chosen: Value, otherwise: Value) -> Value:
    return builder.select(builder.fcmp_ordered(">", a, b), chosen, otherwise)


def _squared_distance(
    builder: Builder, a: Value, first: Value, b: Value, second: Value, count: Value
) -> Value:
    kind = _full(a)
    zero, lanes = kind(None), _WORD(kind.count)
    whole = builder.udiv(count, lanes)
    end = builder.mul(whole, lanes)

    def gaps(at: Value, count: int | None = None) -> Value:
        loads = (_load(builder, x, builder.add(i, at), count) for x, i in ((a, first), (b, second)))
        return builder.fsub(*loads)

    def by_vector(index: Value, sums: Value) -> list[Value]:
        gap = gaps(builder.mul(index, lanes))
        return [builder.fadd(sums, builder.fmul(gap, gap))]

    def by_entry(index: Value, total: Value) -> list[Value]:
        gap = gaps(builder.add(end, index), 1)
        return [builder.fadd(total, builder.fmul(gap, gap))]

    (sums,) = _sums(builder, whole, [zero], by_vector)
    while half := sums.type.count // 2:
        sums = builder.fadd(
            *(_shuffle(builder, sums, sums, [*range(i, i + half)]) for i in (0, half))
        )
    (total,) = _sums(builder, builder.sub(count, end), [sums], by_entry)
    return builder.extract_element(total, _INDEX(0))


def _vector(array: types.Array) -> VectorType:
    return VectorType(types.float32 if array.dtype == types.float32 else types.float64)


def _square(array: types.Array) -> types.UniTuple:
    return types.UniTuple(_vector(array), _vector(array).lanes)


def _tile(array: types.Array) -> types.UniTuple:
    return types.UniTuple(_vector(array), ROWS)


def _entry(array: types.Array) -> types.Type:
    return array.dtype


_AT, _STEPPED = (types.Array, types.Integer), (types.Array, types.Integer, types.Integer)

_define(vectors.load, _load, _AT, _vector)
_define(vectors.store, _store, (*_AT, VectorType), lambda _: types.none)
_define(vectors.add_to, _add_to, (*_AT, VectorType), lambda _: types.none)
_define(vectors.broadcast, _broadcast, _AT, _vector)
_define(vectors.columns, _columns, _STEPPED, _square)
_define(vectors.product, _product, (*_STEPPED, types.Integer) * 2, _tile)
_define(vectors.all_positive, _all_positive, [VectorType], lambda _: types.boolean)
_define(vectors.where_above, _where_above, [VectorType] * 4, lambda vector: vector)
_define(vectors.squared_distance, _squared_distance, (*_AT, *_STEPPED), _entry)
for _function, _emit in ((operator.add, "fadd"), (operator.sub, "fsub"), (operator.mul, "fmul")):
    _define(_function, getattr(Builder, _emit), [VectorType] * 2, lambda vector: vector)
