"""Running a lesson on the simulator, and what it showed, with no trace of the machine that ran it."""

import base64
import os
import re
import site
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from markupsafe import Markup
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError
from nbconvert.filters import strip_ansi

import tilecamp
from tilecamp.messages import Language
from tilecamp.records.errors import UsageError

CELL_SECONDS = 900
START_SECONDS = 300
PICTURES = ("image/png", "image/jpeg")


@dataclass(frozen=True)
class ShownPart:
    """A cell of a lesson, or one of its outputs."""

    kind: Literal["markdown", "code", "text", "html", "picture"]
    content: str
    """For a picture, a `data:` address."""
    width: int | None = None


def run_lesson(path: Path, language: Language) -> list[ShownPart]:
    """In a new kernel of this Python, in an empty folder. Raises UsageError if a cell fails."""
    try:
        notebook = nbformat.read(path, as_version=4)
    except (ValueError, AttributeError, nbformat.ValidationError) as error:
        raise UsageError("site_lesson_fails", path=path, reason=error) from None
    with tempfile.TemporaryDirectory(prefix="site-") as name:
        scratch = Path(name).resolve()
        (scratch / "work").mkdir()
        # With no folders to search, the kernel is this Python's, whatever the user has installed.
        manager = AsyncKernelManager(
            kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), transport="ipc", ip=str(scratch / "k")
        )
        client = NotebookClient(
            notebook,
            manager,
            timeout=CELL_SECONDS,
            startup_timeout=START_SECONDS,
            force_raise_errors=True,
            resources={"metadata": {"path": scratch / "work"}},
        )
        try:
            client.execute(env=_environment(scratch, language), cleanup_kc=True)
        except CellExecutionError as error:
            reason = f"{error.ename}: {strip_ansi(error.evalue)}"
            raise UsageError("site_lesson_fails", path=path, reason=reason) from None
        except (CellTimeoutError, DeadKernelError) as error:
            raise UsageError("site_lesson_fails", path=path, reason=error) from None
    parts: list[ShownPart] = []
    for cell in (each for each in notebook.cells if each.cell_type != "raw" and each.source.strip()):
        parts.append(ShownPart(cell.cell_type, cell.source))
        for output in cell.get("outputs", ()):
            _add_output(parts, output, scratch)
    return parts


def _environment(scratch: Path, language: Language) -> dict[str, str]:
    """None of the user's choices of device, plotting or IPython reach the lesson."""
    kept = {name: text for name, text in os.environ.items() if not name.startswith(("TILECAMP_", "MPLBACK"))}
    paths = (os.path.abspath(each) for each in kept.get("PYTHONPATH", "").split(os.pathsep) if each)
    return kept | {
        "PYTHONPATH": os.pathsep.join(paths),
        # The libraries' warnings are about this machine. Findings are printed, and so are kept.
        "PYTHONWARNINGS": "ignore",
        "TRANSFORMERS_VERBOSITY": "error",
        "TILECAMP_LANG": language,
        "TILECAMP_DEVICE": "cpu",
        "CUDA_VISIBLE_DEVICES": "",
        "IPYTHONDIR": str(scratch / "ipython"),
        "TMPDIR": str(scratch),
    }


def _add_output(parts: list[ShownPart], output: Any, scratch: Path) -> None:
    data = output.get("data", {})
    if "text/html" in data:
        # The lesson's own code made this HTML, through our templates.
        parts.append(ShownPart("html", Markup(without_paths(data["text/html"], scratch))))
    elif kind := next((each for each in PICTURES if each in data), None):
        width = output.metadata.get(kind, {}).get("width")
        parts.append(ShownPart("picture", f"data:{kind};base64,{data[kind].strip()}", width))
    elif drawing := data.get("image/svg+xml"):
        encoded = base64.b64encode(drawing.encode()).decode()
        parts.append(ShownPart("picture", f"data:image/svg+xml;base64,{encoded}"))
    elif "text/markdown" in data:
        parts.append(ShownPart("markdown", without_paths(data["text/markdown"], scratch)))
    elif text := output.get("text") or data.get("text/plain"):
        earlier = parts.pop().content if parts[-1].kind == "text" else ""
        parts.append(ShownPart("text", without_paths(earlier + strip_ansi(text), scratch)))


def without_paths(text: str, scratch: Path) -> str:
    """With "…" for each of this machine's folders that an output may name."""
    package = Path(tilecamp.__file__).parent.parent
    pythons = map(Path, (*site.getsitepackages(), sys.prefix, sys.base_prefix))
    known = (scratch, package, *pythons, Path.home(), Path.cwd())
    folders = {str(form) for each in known for form in (each, each.resolve()) if form.parent != form}
    longest_first = "|".join(map(re.escape, sorted(folders, key=len, reverse=True)))
    # What stands before it keeps a short one, such as /usr, from being found inside a picture's Base64.
    return re.sub(rf"(?<![\w+/])(?:{longest_first})(?![\w-])", "…", text)
