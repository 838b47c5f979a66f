"""8- and 16-bit integers, whose results depend on whether the compiler made vectors of a loop.

Scalar code follows C: it computes in 32 bits, and cuts a result down only in a cast, a variable or a
store. Vector code cuts down after every operation. The compiler is asked only where the two differ.

T.if_then_else cuts its result down as a cast does. In int8, `(100 + 100) >> 1` is 100 in scalar code, and -28
in vector code.

A cast from float16 or bfloat16 in a vectorised loop saturates at the integer's own width, so 300.0 becomes
the int8 127. Any other cast from a float saturates at 32 bits, and gives 44.
"""

from tilecamp.hardware.numerics import HALF_PRECISION, cuda_cast, divide_integers, to_integer
from tilecamp.languages.tilelang.interpreter.batch import BlockBatch
from tilecamp.languages.tilelang.interpreter.values import Value, at, first_lane
from tilecamp.records.dtypes import DTYPES, Array

SMALL = frozenset({"int8", "uint8", "int16", "uint16"})


def _in_vectors(batch: BlockBatch) -> bool:
    return batch.site in batch.run.layouts.vectorised


def promoted(batch: BlockBatch, exact: Array, dtype: str) -> Array:
    """An operation's result, from its value in int32. Scalar code keeps that if `dtype` is too small."""
    cut = exact.astype(dtype)
    return exact if batch.active(cut != exact).any() and not _in_vectors(batch) else cut


def assigned(batch: BlockBatch, value: Value, dtype: str) -> Value:
    """What a variable or an element of this dtype keeps of a result that scalar code has promoted."""
    if dtype not in SMALL or value.data.dtype == dtype:
        return value
    cut = value.data.astype(dtype)
    lost = batch.active(cut != value.data)
    if cut.dtype.kind == "i" and value.taint is None and lost.any():
        lane = first_lane(lost)
        batch.machine.notice(
            batch.clue("integer_overflow", lane, operation=at(value.data, lane), dtype=dtype)
        )
    return value._replace(data=cut)


def cast(batch: BlockBatch, data: Array, dtype: str) -> Array:
    """A cast to a small integer. From a vector of 16-bit floats it saturates, and otherwise it wraps."""
    scalar = cuda_cast(data, DTYPES[dtype])
    if data.dtype not in HALF_PRECISION:
        return scalar
    vector = to_integer(data, DTYPES[dtype], least_bits=8)
    return vector if batch.active(vector != scalar).any() and _in_vectors(batch) else scalar


def floor_divide(a: Array, b: Array, dtype: str) -> Array:
    """The compiler puts C's quotient in a variable of `dtype`, and then corrects it to round down."""
    quotient, floor = divide_integers(a, b), a // b
    return floor if dtype.startswith("u") else quotient.astype(dtype) + (floor - quotient)
