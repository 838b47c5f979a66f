"""`tilecamp init`: laying out a student's or an instructor's folder, without overwriting anything."""

from dataclasses import dataclass, field
from pathlib import Path

from tilecamp.classroom.course import PRIVATE_FOLDER, CourseError
from tilecamp.classroom.seed import course_seed
from tilecamp.classroom.stubs import task_files
from tilecamp.files import share
from tilecamp.settings import FILE_NAME

COURSE_FILES = ("nbgrader_config.py", "nbgrader_config.json", FILE_NAME)
NOT_FOR_GIT = (PRIVATE_FOLDER, "gradebook.db", "grades.csv", "submitted", "autograded", "feedback", "reports")
SHARING = b"\n# The staff share this folder through its group.\nc.CourseDirectory.groupshared = True\n"


def checkout() -> Path | None:
    """The repository that this package runs from, if it does. Only that has the reference answers."""
    root = Path(__file__).resolve().parents[3]
    return root if all((root / name).exists() for name in ("graders", "solutions", *COURSE_FILES)) else None


def _kit() -> Path:
    """The folder that holds assignments/ and the course's settings. A wheel brings its own."""
    kit = checkout() or Path(__file__).parent / "kit"
    if not (kit / "assignments").is_dir():
        raise CourseError("class_no_kit", path=kit / "assignments")
    return kit


@dataclass
class Layout:
    root: Path
    made: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    """Files that were there already, with other contents."""

    def add(self, name: str, data: bytes) -> None:
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with path.open("xb") as file:
                file.write(data)
        except FileExistsError:
            if not path.is_file() or path.read_bytes() != data:
                self.kept.append(name)
        except OSError:
            path.unlink(missing_ok=True)
            raise
        else:
            self.made.append(name)

    def add_folder(self, source: Path, name: str, leave_out: tuple[str, ...] = ()) -> None:
        for path in task_files(source, leave_out):
            self.add((name / path.relative_to(source)).as_posix(), path.read_bytes())


def lay_out_student(root: Path) -> Layout:
    layout, kit = Layout(root), _kit()
    layout.add_folder(kit / "assignments", "")
    if (kit / "course").is_dir():
        layout.add_folder(kit / "course", "course")
    return layout


def lay_out_instructor(root: Path, shared: bool = False) -> Layout:
    """Without a checkout the masters are the stubs themselves. Grading needs no reference answer."""
    layout, kit = Layout(root), _kit()
    for name in COURSE_FILES:
        layout.add(name, (kit / name).read_bytes() + SHARING * (shared and name == COURSE_FILES[0]))
    layout.add(".gitignore", "".join(f"/{name}\n" for name in NOT_FOR_GIT).encode())
    layout.add_folder(kit / "assignments", "assignments")
    layout.add_folder(kit / ("solutions" if checkout() else "assignments"), "solutions", (FILE_NAME,))
    (root / "submitted").mkdir(exist_ok=True)
    course_seed(root / PRIVATE_FOLDER)
    if shared:
        # SQLite would make the gradebook writable by its first user alone.
        (root / "gradebook.db").touch()
        for name in ("autograded", "feedback", "reports"):
            (root / name).mkdir(exist_ok=True)
        share(root)
    return layout
