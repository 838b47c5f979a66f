"""Write all that follows from the shipped specs: notebooks, tests, benchmarks, stubs and the list in docs/.

It also takes the references' fingerprints. It replaces assignments/, with any answers in it.
"""

import re
import subprocess
import sys
from pathlib import Path

import nbformat
from nbformat.v4 import new_notebook

from tilecamp.classroom.authoring import scaffold
from tilecamp.classroom.authoring.drafts import Drafting
from tilecamp.classroom.authoring.fingerprinting import fingerprints_in
from tilecamp.exercises import EXERCISES
from tilecamp.exercises.help import help_for
from tilecamp.exercises.syllabus import Syllabus, TaskPlan
from tilecamp.exercises.validation import validate
from tilecamp.records.errors import UserError
from tilecamp.records.settings import Settings

ROOT = Path(__file__).resolve().parents[1]
FINGERPRINTS = ROOT / "graders/tilecamp/classroom/grading/fingerprints/current.json"
TASK_LIST = re.compile(r"(?ms)(?<=^## The tasks\n).*?(?=\n## )")
"""All that stands under that heading of docs/course.md."""


def master_of(plan: TaskPlan, masters: Path) -> dict[Path, str]:
    """What `tilecamp build` drafts. Answers, and cells that no spec accounts for, stay as they are."""
    draft, cells = Drafting(masters, plan, Settings(), is_own=False, question=plan.name).draft()
    notebook = nbformat.writes(new_notebook(cells=cells, metadata=scaffold.METADATA)) + "\n"
    files = {**draft.files, f"{plan.name}.ipynb": notebook}
    return {masters / plan.name / name: text for name, text in files.items()}


def listing(plan: TaskPlan) -> str:
    """A task's part of the list in docs/course.md: its title, and what is new in each exercise."""
    ideas = "".join(f"- `{exercise.id}`: {help_for(exercise).idea}\n" for exercise in plan.exercises)
    return f"\n### {plan.name.removeprefix('task')}. {plan.title('en')}\n\n{ideas}"


def generated(root: Path) -> dict[Path, str]:
    """The text of each file, apart from those that nbgrader then makes in assignments/."""
    files: dict[Path, str] = {}
    tasks = ""
    for task in Syllabus().entries:
        plan = Syllabus().plan(task)
        tasks += listing(plan)
        files |= master_of(plan, root / "solutions")
    page = root / "docs" / "course.md"
    files[page] = TASK_LIST.sub(lambda _: tasks, page.read_text("utf-8"), count=1)
    return files


def main() -> int | str:
    try:
        for exercise in EXERCISES.values():
            validate(exercise)
        files = generated(ROOT) | {FINGERPRINTS: fingerprints_in(ROOT)}
    except (UserError, OSError) as error:
        return str(error)
    for path, text in files.items():
        if not path.exists() or path.read_text("utf-8") != text:
            path.write_text(text, "utf-8")
            print(path.relative_to(ROOT))
    release = [sys.executable, "-m", "nbgrader", "generate_assignment", "*", "--force", "--no-db"]
    return subprocess.run([*release, "--log-level=ERROR"], cwd=ROOT, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
