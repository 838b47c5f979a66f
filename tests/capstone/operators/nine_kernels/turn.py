import ninetoothed
import ninetoothed.language as ntl
from ninetoothed import Tensor


def arrangement(left, right, sin, cos, new_left, new_right):
    return tuple(each.tile((1, 1, 4, 64)) for each in (left, right, sin, cos, new_left, new_right))


def application(left, right, sin, cos, new_left, new_right):
    x = ntl.cast(left, ntl.float32)
    y = ntl.cast(right, ntl.float32)
    new_left = x * cos - y * sin  # noqa: F841
    new_right = x * sin + y * cos  # noqa: F841


kernel = ninetoothed.make(arrangement, application, tuple(Tensor(4) for _ in range(6)), num_warps=2)
