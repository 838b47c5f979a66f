"""Makes the fingerprints of the answers in a checkout of tilecamp, for `grading/published.py`."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from tilecamp.classroom.authoring.stubs import without_answers
from tilecamp.classroom.grading.published import Fingerprints, PublishedAnswer
from tilecamp.classroom.grading.syntax_runs import runs_of
from tilecamp.exercises.spec import Exercise
from tilecamp.exercises.spec_files import shipped_exercises
from tilecamp.records.base import json_document

FEWEST_RUNS = 75
"""An answer that adds less than this, about five lines, to its stub and the lessons is the one natural
answer. Honest students arrive at it too, so it gets no fingerprint."""
EXAMPLE = re.compile(r"(?s)```python\n(.*?)```")
IMPORT = re.compile(r"(?m)^import (\w+)$")
MAGIC = re.compile(r"(?m)^[%!].*")


def _taught(root: Path) -> Iterator[str]:
    """The code that the lessons show. It is the same in each language."""
    for path in (root / "course" / "en").glob("*.ipynb"):
        for cell in json.loads(path.read_bytes())["cells"]:
            text = "".join(cell["source"])
            yield from [MAGIC.sub("", text)] if cell["cell_type"] == "code" else EXAMPLE.findall(text)


def _faster(root: Path, exercise: Exercise) -> Iterator[Path]:
    """A file of its own, or one in a folder of answers that work together, with what that imports."""
    fast = root / "benchmarks" / "fast"
    yield from fast.glob(f"{exercise.id}.py")
    for path in fast.glob(f"*/{exercise.file}"):
        imported = (path.with_name(f"{name}.py") for name in IMPORT.findall(path.read_text("utf-8")))
        yield from (path, *filter(Path.exists, imported))


def fingerprints_in(root: Path) -> str:
    """The text of a file of fingerprints, for the references and the faster answers under `root`."""
    taught = {run for source in _taught(root) for run in runs_of(source)}
    answers = []
    for exercise in sorted(shipped_exercises(), key=lambda each: each.id):
        reference = root / "solutions" / exercise.task / exercise.file
        given = taught | runs_of(without_answers(reference.read_text("utf-8"), exercise.file))
        for path in (reference, *_faster(root, exercise)):
            runs = sorted(runs_of(path.read_text("utf-8")) - given)
            if len(runs) >= FEWEST_RUNS:
                answers.append(
                    PublishedAnswer(exercise.id, path.relative_to(root).as_posix(), " ".join(runs))
                )
    return json_document(Fingerprints(answers=tuple(answers))).decode()
