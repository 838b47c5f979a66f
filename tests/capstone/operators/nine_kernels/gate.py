import ninetoothed
import ninetoothed.language as ntl
from ninetoothed import Tensor


def arrangement(gate, up, output):
    return gate.tile((2048,)), up.tile((2048,)), output.tile((2048,))


def application(gate, up, output):
    wide = ntl.cast(gate, ntl.float32)
    output = wide * ntl.sigmoid(wide) * up  # noqa: F841


kernel = ninetoothed.make(arrangement, application, (Tensor(1), Tensor(1), Tensor(1)), num_warps=4)
