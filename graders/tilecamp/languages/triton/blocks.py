"""Block pointers and tensor descriptors, as tiles of ordinary pointers.

Triton 3.9 has removed block pointers, and a descriptor needs memory that a Program does not hold. So a
captured kernel calls these functions in their place. They are written as Triton's own are, against its
`Semantic`, so that the compiler and the simulator run the same code.

Both kinds are tuples: the base pointer, then for each axis its indices, its size and its stride.
A descriptor also holds the value that it reads past an edge.
"""

import math
from typing import Any

import triton.language as tl
from triton.language.core import builtin

from tilecamp.languages.triton.signature import TYPES

PADDINGS = {"": None, "zero": 0, "nan": math.nan}
BLOCK_POINTER, DESCRIPTOR = 4, 5
"""The length of each kind's tuple."""


def _plain(value: Any) -> Any:
    return value.value if isinstance(value, tl.constexpr) else value


def _each(values: Any) -> list[Any]:
    """One axis may be given without a tuple around it."""
    values = _plain(values)
    return [*map(_plain, values)] if isinstance(values, tl.tuple | tuple | list) else [values]


def _kind(value: Any) -> int | None:
    is_ours = isinstance(value, tl.tuple) and len(value) > 1 and isinstance(value[1], tl.tuple)
    return len(value) if is_ours else None


def _integers(values: Any, dtype: Any, semantic: Any) -> list[Any]:
    return [semantic.cast(semantic.to_tensor(each), dtype) for each in _each(values)]


def _moved(block: Any, offsets: Any, semantic: Any) -> Any:
    base, indices, *rest = block.values
    steps = _integers(offsets, tl.int32, semantic)
    if len(steps) != len(indices):
        raise ValueError(f"a block of {len(indices)} axes needs as many offsets, not {len(steps)}")
    moved = [semantic.add(each, step, False) for each, step in zip(indices, steps, strict=True)]
    return tl.tuple([base, tl.tuple(moved), *rest])


def _at_origin(base: Any, shape: Any, strides: Any, block_shape: Any, semantic: Any) -> list[Any]:
    if not isinstance(base, tl.tensor) or not base.type.is_ptr():
        raise ValueError("the base of a block must be one pointer")
    indices = [tl.arange(0, size, _semantic=semantic) for size in _each(block_shape)]
    parts = [indices, _integers(shape, tl.int64, semantic), _integers(strides, tl.int64, semantic)]
    if len({*map(len, parts)}) > 1:
        raise ValueError("shape, strides and block_shape must have one length")
    return [base, *map(tl.tuple, parts)]


def _pointers(block: Any, checked_axes: Any, semantic: Any) -> tuple[Any, Any]:
    """The tile of pointers, and a mask of those that are inside the tensor along the checked axes."""
    pointers, indices, shape, strides = block.values[:BLOCK_POINTER]
    axes, checked, mask = range(len(indices)), _each(checked_axes), None
    if not set(checked) <= set(axes):
        raise ValueError(f"boundary_check names an axis that a block of {len(axes)} axes lacks")
    for axis in axes:
        index = semantic.cast(indices[axis], tl.int64)
        for other in axes:
            index = index if other == axis else semantic.expand_dims(index, other)
        pointers = semantic.add(pointers, semantic.mul(index, strides[axis], False), False)
        if axis in checked:
            inside = semantic.and_(semantic.greater_equal(index, 0), semantic.less_than(index, shape[axis]))
            mask = inside if mask is None else semantic.and_(mask, inside)
    return pointers, mask


def _described(descriptor: Any, offsets: Any, semantic: Any) -> tuple[Any, Any]:
    return _pointers(_moved(descriptor, offsets, semantic), [*range(len(descriptor[1]))], semantic)


@builtin
def make_block_ptr(
    base: Any, shape: Any, strides: Any, offsets: Any, block_shape: Any, order: Any, _semantic: Any = None
) -> Any:
    block = tl.tuple(_at_origin(base, shape, strides, block_shape, _semantic))
    if sorted(_each(order)) != [*range(len(block[1]))]:
        raise ValueError("order must name each axis of the block once")
    return _moved(block, offsets, _semantic)


@builtin
def make_tensor_descriptor(
    base: Any, shape: Any, strides: Any, block_shape: Any, padding_option: Any = "zero", _semantic: Any = None
) -> Any:
    parts = _at_origin(base, shape, strides, block_shape, _semantic)
    # A float, since Triton casts no integer to float8.
    padding = _semantic.to_tensor(float(PADDINGS[_plain(padding_option)] or 0))
    return tl.tuple([*parts, _semantic.cast(padding, base.dtype.element_ty)])


@builtin
def advance(base: Any, offsets: Any, _semantic: Any = None) -> Any:
    if _kind(base) != BLOCK_POINTER:
        raise ValueError("only a block pointer can be advanced")
    return _moved(base, offsets, _semantic)


@builtin
def load(pointer: Any, *args: Any, _semantic: Any = None, **options: Any) -> Any:
    if _kind(pointer) == DESCRIPTOR:
        (offsets,) = (*args, *options.values())
        return tl.load(*_described(pointer, offsets, _semantic), pointer[-1], _semantic=_semantic)
    if _kind(pointer) == BLOCK_POINTER:
        _refuse_mask(*args, options.pop("mask", None), options.pop("other", None))
        pointer, mask = _pointers(pointer, options.pop("boundary_check", ()), _semantic)
        padding = PADDINGS[_plain(options.pop("padding_option", ""))]
        args = () if mask is None else (mask, padding)
    return tl.load(pointer, *args, **options, _semantic=_semantic)


@builtin
def store(pointer: Any, *args: Any, _semantic: Any = None, **options: Any) -> Any:
    if _kind(pointer) == DESCRIPTOR:
        given = dict(zip(("offsets", "value"), args, strict=False), **options)
        pointers, mask = _described(pointer, given["offsets"], _semantic)
        return tl.store(pointers, given["value"], mask, _semantic=_semantic)
    if _kind(pointer) == BLOCK_POINTER:
        value = _semantic.to_tensor(_plain(args[0] if args else options.pop("value")))
        _refuse_mask(*args[1:], options.pop("mask", None))
        if value.dtype != (held := pointer[0].dtype.element_ty):
            raise ValueError(f"a block pointer to {held} cannot store {value.dtype}; cast it with .to()")
        pointer, mask = _pointers(pointer, options.pop("boundary_check", ()), _semantic)
        args = (value, mask)
    return tl.store(pointer, *args, **options, _semantic=_semantic)


def _refuse_mask(*given: Any) -> None:
    if any(_plain(each) is not None for each in given):
        raise ValueError("a block pointer takes boundary_check and padding_option, not mask and other")


@builtin
def pointer_type(element_ty: Any, _semantic: Any = None) -> Any:
    """Only such types as a kernel's arguments can have. Triton's own class also takes an address space."""
    if _plain(element_ty) not in TYPES.values():
        raise ValueError(f"no tensor has elements of the type {_plain(element_ty)}")
    return tl.pointer_type(_plain(element_ty))


@builtin
def is_descriptor(value: Any, _semantic: Any = None) -> Any:
    return tl.constexpr(_kind(value) == DESCRIPTOR)


@builtin
def typed(value: Any, _semantic: Any = None) -> Any:
    """What to ask for `.dtype`: a block pointer's is a pointer type, and a descriptor's is its elements'."""
    if _kind(value) == BLOCK_POINTER:
        return value[0]
    return value[-1] if _kind(value) == DESCRIPTOR else value
