"""Triton in a student's own process: launches on CPU tensors go to the sink."""

from pathlib import Path

from triton import testing

from tilecamp.languages.importing import when_imported
from tilecamp.languages.launches import Chooser, LaunchSink
from tilecamp.languages.triton import own_interpreter
from tilecamp.pytorch.events import estimating


def install(sink: LaunchSink, arch: str, scratch: Path, for_gpu: Chooser | None) -> None:
    # First, since the hooks take note of Triton's functions when they are imported.
    own_interpreter.switch_off()
    from tilecamp.languages.triton import cublas, hooks, proton

    hooks.install(sink, arch, scratch, for_gpu)
    if for_gpu is None:
        cublas.offer_cublas()
        when_imported("triton.profiler", proton.offer_proton)
        for name in [name for name in vars(testing) if name.startswith("do_bench")]:
            setattr(testing, name, estimating(getattr(testing, name)))
