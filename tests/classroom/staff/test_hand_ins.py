"""Hand-ins from Canvas, Moodle and folders of clones."""

import contextlib
import io
import itertools
import stat
import tarfile
import zipfile
from types import SimpleNamespace

import pytest

from tilecamp.classroom.course import CourseError
from tilecamp.classroom.grading.unread import find_unread
from tilecamp.classroom.intake import archives
from tilecamp.classroom.intake.owners import sort_out
from tilecamp.classroom.intake.tidying import WantedTask, tidy
from tilecamp.classroom.staff.classroom import Classroom
from tilecamp.cli import main
from tilecamp.exercises.syllabus import Syllabus

ROSTER = """Student ID,Last Name,First Name,lms_user_id
li,Li,Na,501
li-wei,Li,Wei,502
2024001,张三,,
2024002,王芳,,
2024003,王芳,,
"""
OTHER_SCRIPTS = "id,name\nd2,Lee 2nd\nhi1,राम शर्मा\nhi2,रमा शर्मा\nth,สมศักดิ์ ใจดี\nli_na,Na\n"


@pytest.fixture
def staff(course):
    (course.root / "roster.csv").write_text(ROSTER, encoding="utf-8")
    staff = Classroom(course.root)
    staff.import_roster(course.root / "roster.csv")
    return staff


def zipped(files, method=zipfile.ZIP_DEFLATED):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


@pytest.fixture
def take(staff, tmp_path):
    def take(files, **options):
        (tmp_path / "all.zip").write_bytes(files if isinstance(files, bytes) else zipped(files))
        return staff.import_hand_ins("task2", tmp_path / "all.zip", **options)

    return take


def submitted(course):
    root = course.root / "submitted"
    files = (path for path in root.rglob("*") if path.is_file())
    return {
        path.relative_to(root).as_posix().replace("/task2", "", 1): path.read_text("utf-8") for path in files
    }


def test_canvas(course, take):
    result = take(
        {
            "lina_501_88001_solution-1.py": "first",
            "lina_501_88002_solution-2.py": "second",
            "lina_501_88003_benchmark_add.log-1.json": "log",
            "liwei_LATE_502_88004_2024001.zip": zipped(
                {"hw/task2/solution.py": "zipped", "__MACOSX/._x": ""}
            ),
            "lina_777_88005_solution.py": "a namesake",
        }
    )
    assert submitted(course) == {
        "li/solution.py": "second",
        "li/solution-1.py": "first",
        "li/benchmark_add.log.json": "log",
        "li-wei/solution.py": "zipped",
    }
    assert list(result.left_out) == ["lina_777"]
    assert result.missing == ["2024001", "2024002", "2024003"]
    assert "Canvas calls it late" in str(result)


def test_moodle_with_gbk_names_and_namesakes(course, take):
    files = {
        "NAME_11_assignsubmission_file/solution (1).py": "x",
        "王芳_12_assignsubmission_file/solution.py": "y",
    }
    data = zipped(files).replace(b"NAME", "张三".encode("gbk"))
    result = take(data)
    assert submitted(course) == {"2024001/solution.py": "x"}
    assert "2024002, 2024003" in result.left_out["王芳_12"]
    result = take(data, match={"王芳_12": "2024003"})
    assert (result.imported, result.unchanged, result.left_out) == (["2024003"], ["2024001"], {})


def test_clones(course, staff, tmp_path):
    stub = (course.root / "assignments/task2/solution.py").read_text("utf-8")
    files = {
        "kernels-li-wei/task2/solution.py": "mine",
        "kernels-li-wei/task2/lib/helper.py": "helper",
        "kernels-li-wei/task2/timestamp.txt": "1999-01-01",
        "kernels-li-wei/task3/solution.py": "another task",
        "kernels-li-wei/.git/config": "",
        "kernels-li/solution.py": stub,
        "kernels-li/solution - 副本.py": "work",
        "2024001张三/old/solution.py": "one",
        "2024001张三/new/solution.py": "other",
        "2024002/notes.txt": "",
        "stranger/solution.py": "",
    }
    for name, text in files.items():
        (tmp_path / "clones/A" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "clones/A" / name).write_text(text, "utf-8")
    (tmp_path / "clones/A/kernels-li/ninetoothed_add.py").symlink_to(
        course.root / "solutions/task2/ninetoothed_add.py"
    )
    assert staff.import_hand_ins("task2", tmp_path / "clones", dry_run=True).imported == ["li", "li-wei"]
    assert submitted(course) == {}
    result = staff.import_hand_ins("task2", tmp_path / "clones")
    assert submitted(course) == {
        "li-wei/solution.py": "mine",
        "li-wei/lib/helper.py": "helper",
        "li/solution.py": "work",
        "li/solution.py.orig": stub,
        "li/not_collected.txt": "ninetoothed_add.py",
    }
    assert sorted(result.left_out) == ["A/2024001张三", "A/2024002", "A/stranger"]


@pytest.mark.parametrize(
    ("name", "owner"),
    [
        ("Li Wei_11_assignsubmission_file/solution.py", "li-wei"),
        ("三 张_11_assignsubmission_file/solution.py", "2024001"),
        ("Li Ming_11_assignsubmission_file/solution.py", None),
        (". 张三_11_assignsubmission_file/solution.py", "2024001"),
        ("2024003 王芳_11_assignsubmission_file/solution.py", "2024003"),
        ("张\u3000三/solution.py", "2024001"),
        ("2024002张三/solution.py", None),
        ("Dr Li/2024001/solution.py", None),
        ("li_task3_solution.py", None),
    ],
)
def test_a_hand_in_goes_to_its_owner_or_is_listed(take, name, owner):
    result = take({name: "work"})
    assert (result.imported, len(result.left_out)) == (([owner], 0) if owner else ([], 1))


def test_split_work_is_gathered_and_no_master_or_older_folder_is_taken(course, take):
    stub = (course.root / "assignments/task2/solution.py").read_text("utf-8")
    result = take(
        {
            "li/task2.zip": zipped({"task2/solution.py": stub, "task2/ninetoothed_add.py": "zipped"}),
            "li/solution.py": "loose",
            "li/logs/benchmark_add.log.json": "log",
            "li-wei/assignments/task2/solution.py": "mine",
            **{
                f"li-wei/solutions/task2/{name}": "master" for name in ("ninetoothed_add.py", "mistakes.toml")
            },
            "2024001/new/solution.py": "new",
            **{f"2024001/old/{name}": "old" for name in ("solution.py", "ninetoothed_add.py")},
        }
    )
    assert submitted(course) == {
        "li/solution.py": "loose",
        "li/solution.py.orig": stub,
        "li/ninetoothed_add.py": "zipped",
        "li/benchmark_add.log.json": "log",
        "li-wei/solution.py": "mine",
    }
    assert list(result.left_out) == ["2024001"]


def test_work_under_another_name_or_packing_is_never_passed_over_for_the_stub(course, take):
    stub = (course.root / "assignments/task2/solution.py").read_text("utf-8")
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        member = tarfile.TarInfo("solution.py")
        member.size = 3
        archive.addfile(member, io.BytesIO(b"tar"))
    sent = {
        "li": {"solution.py": stub, "solution_v2.py": "labelled"},
        "li-wei": {"solution.py": "exact", "solution_old.py": "old"},
        "2024001": {"solution.py": stub, "work.tar-1.gz": packed.getvalue()},
        "2024002": {"solution.py": stub, "solution_old.py": "a", "solution_final.py": "b"},
        "2024003": {"solution.py": stub, "work.tar.xz": ""},
    }
    result = take({f"{student}/{name}": data for student in sent for name, data in sent[student].items()})
    files = submitted(course)
    assert [files[f"{each}/solution.py"] for each in ("li", "li-wei", "2024001")] == [
        "labelled",
        "exact",
        "tar",
    ]
    assert "solution_old.py, solution_final.py" in result.left_out["2024002"]
    assert "work.tar.xz: It is packed" in str(result)


def test_any_damaged_byte_is_one_students_trouble():
    whole = zipped({"作业/solution.py": "work " * 20})
    for at, byte in itertools.product(range(len(whole)), (b"\0", b"\xff")):
        data = whole[:at] + byte + whole[at + 1 :]
        with contextlib.suppress(CourseError):
            sent = [archives.Member(("a.zip",), len(data), data.__bytes__)]
            tidied = tidy(sent, WantedTask("task2", {"solution.py": None}))
            expected = ({}, ["a.zip"]) if tidied.unread else ({"solution.py": b"work " * 20}, [])
            assert (tidied.files, tidied.refused) == expected


def test_a_second_hand_in_needs_update_and_the_first_is_kept(course, take):
    take({"li_solution.py": "first"})
    assert "--update" in str(take({"li/solution.py": "second"}))
    assert take({"li/solution.py": "second"}, update=True, at="2030-01-01 08:00 +0800").imported == ["li"]
    assert submitted(course) == {
        "li/solution.py": "second",
        "li/timestamp.txt": "2030-01-01 00:00:00.000000 UTC",
    }
    assert [each.read_text() for each in (course.root / ".tilecamp/replaced").rglob("*.py")] == ["first"]
    assert sorted(take({"li/solution.py": "a", "li (2)/solution.py": "b"}).left_out) == ["li", "li (2)"]


def test_an_archive_cannot_escape_or_swell(course, take, tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "HAND_IN_BYTES", 100_000)
    link = zipfile.ZipInfo("li/ninetoothed_add.py")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name in ("solution.py", "../../out.py"):
            member = tarfile.TarInfo(name)
            member.size = 3
            archive.addfile(member, io.BytesIO(b"tar"))
    result = take(
        {
            "li/solution.py": "kept",
            "li/../../../out.py": "",
            "li\\..\\..\\out.py": "",
            f"{tmp_path}/out.py": "",
            link: "../../../solutions/task2/ninetoothed_add.py",
            "li-wei.zip": zipped({"solution.py": "0" * 200_000}),
            "2024001.tar.gz": packed.getvalue(),
            "2024002.zip": zipped({"a.zip": zipped({"b.zip": zipped({"solution.py": ""})})}),
            "2024003.zip": b"PK damaged",
        }
    )
    assert not list(tmp_path.rglob("out.py"))
    answers = {name: text for name, text in submitted(course).items() if name.endswith(".py")}
    assert answers == {"li/solution.py": "kept", "2024001/solution.py": "tar"}
    assert "past the limits" in result.left_out["li-wei.zip"]
    assert "past the limits" in result.left_out["2024002.zip"]
    assert "damaged" in result.left_out["2024003.zip"]
    monkeypatch.setattr(archives, "SOURCE_BYTES", 1000)
    with pytest.raises(ValueError, match="Nothing was imported"):
        take({"li/solution.py": "0" * 2000})


def test_names_with_digits_or_vowel_signs_go_to_their_owners(course, staff, take):
    (course.root / "more.csv").write_text(OTHER_SCRIPTS, encoding="utf-8")
    staff.import_roster(course.root / "more.csv")
    owners = {
        "lee2nd_601_88001_solution.py": "d2",
        "रामशर्मा_LATE_602_88002_solution.py": "hi1",
        "रमा शर्\u200dमा/solution.py": "hi2",
        "สมศักดิ์ใจดี_603_88003_solution.py": "th",
        "lina2_501_88004_solution.py": "li",
        "hw2-2024001_1_2027_solution.py": "2024001",
    }
    assert take(owners).left_out == {}
    assert submitted(course) == {f"{student}/solution.py": student for student in owners.values()}


def test_blackboard(course, staff, take):
    (course.root / "more.csv").write_text(OTHER_SCRIPTS, encoding="utf-8")
    staff.import_roster(course.root / "more.csv")
    sent = {
        ("li", ".txt"): "Name: Na Li",
        ("li", "_solution.py"): "loose",
        ("li_na", ".txt"): "Name: Na",
        ("li_na", "_task2.zip"): zipped({"task2/solution.py": "zipped"}),
        ("2024001", ".txt"): "a receipt alone",
    }
    result = take(
        {f"Task 2_{who}_attempt_2027-02-11-21-04-55{end}": data for (who, end), data in sent.items()}
    )
    assert submitted(course) == {
        "li/solution.py": "loose",
        "li/receipt.txt": "Name: Na Li",
        "li_na/solution.py": "zipped",
    }
    assert list(result.left_out) == ["Task 2_2024001_attempt_2027-02-11-21-04-55"]


def test_no_match_is_dropped(course, staff, tmp_path, capsys):
    def run(*matches):
        options = [word for each in matches for word in ("--match", each)]
        return main(["import", "task2", str(tmp_path / "all.zip"), "--course", str(course.root), *options])

    files = {"pair/solution.py": "ours", "solution.py": "one", "more/ninetoothed_add.py": "other"}
    (tmp_path / "all.zip").write_bytes(zipped(files))
    assert run("pair=li", "pair=li-wei") == 2
    assert "to both li and li-wei" in capsys.readouterr().err
    assert submitted(course) == {}
    assert run("pair=li", "pair=li", "solution.py=li-wei", "more=li-wei", "typo=2024001") == 0
    assert "gave 2024001 nothing" in capsys.readouterr().out
    assert submitted(course) == {
        "li/solution.py": "ours",
        "li-wei/solution.py": "one",
        "li-wei/ninetoothed_add.py": "other",
    }


def test_a_notebook_alone_and_a_missing_answer_are_noted(take):
    lines = str(take({"li/task2.ipynb": "{}", "li-wei/solution.py": "work"}))
    assert "Only the notebook came, without solution.py, ninetoothed_add.py" in lines
    assert "Missing: ninetoothed_add.py" in lines


def with_password(data):
    at = data.index(b"PK\1\2") + 8
    return data[:at] + b"\1" + data[at + 1 :]


def test_an_archive_that_cannot_be_read_is_listed_each_time_and_marked_for_grading(course, take):
    work = {"solution.py": "work"}
    archives_sent = {
        "li": ("code.rar", b"Rar!\x1a\x07\0"),
        "li-wei": ("task2.zip", with_password(zipped(work))),
        "2024001": ("task2.zip", zipped(work, zipfile.ZIP_BZIP2)),
        "2024002": ("task2.zip", zipped(work)[:-30]),
        "2024003": ("a.zip/b.zip/c.zip", None),
    }
    files = {f"{student}/{name}": data for student, (name, data) in archives_sent.items() if data}
    files["2024003/a.zip"] = zipped({"b.zip": zipped({"c.zip": zipped(work)})})
    files |= {f"{student}/task2.ipynb": "{}" for student in archives_sent if student != "2024002"}
    for _ in range(2):
        assert take(files).left_out.keys() == archives_sent.keys()
    for student, (name, _) in archives_sent.items():
        folder = course.folder("submitted", student)
        unread = find_unread(
            folder,
            course.root / "assignments/task2",
            Syllabus().plan("task2"),
            [submitted(course)[f"{student}/not_collected.txt"]],
        )
        assert (list(unread.archives), "solution.py" in unread.lacking) == ([name], True)


def test_one_students_archives_share_their_limits(monkeypatch):
    monkeypatch.setattr(archives, "HAND_IN_BYTES", 100_000)
    monkeypatch.setattr(archives, "SOURCE_FILES", 50)
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name in ("a.py", *(f".git/{number}" for number in range(120))):
            archive.addfile(tarfile.TarInfo(name))
    ignored = zipped({"a.py": "", **{f".git/{number}": "" for number in range(30)}})
    for suffix, data in (("tgz", packed.getvalue()), ("zip", ignored)):
        entries = [archives.Member((f"{name}.{suffix}",), len(data), data.__bytes__) for name in "ab"]
        assert [each.refusal for each in archives.unpacked(entries)] == ["", "import_too_large"]


def members_of(files):
    return [
        archives.Member(tuple(name.split("/")), len(data), data.__bytes__) for name, data in files.items()
    ]


@pytest.mark.parametrize(
    ("task", "sent", "taken"),
    [
        ("hw2", {"hw1/solution.py": b"work", "hw2/solution.py": b"stub"}, {"solution.py": b"stub"}),
        ("hw2", {"HW 1/solution.py": b"old", "mine/solution.py": b"new"}, {"solution.py": b"new"}),
        (
            "hw2",
            {"hw1.zip": zipped({"solution.py": "old"}), "solution.py": b"stub"},
            {"solution.py": b"stub"},
        ),
        ("Task 3", {"Task 3-1.ipynb": b"text"}, {"Task 3.ipynb": b"text"}),
        ("Task 3", {"task3/solution.py": b"work"}, {"solution.py": b"work"}),
    ],
)
def test_a_syllabus_names_the_tasks_that_an_import_tells_apart(task, sent, taken):
    wanted = WantedTask(task, {"solution.py": b"stub", f"{task}.ipynb": b"{}"}, ["hw1", "hw2", "Task 3"])
    files = tidy(members_of(sent), wanted).files
    assert {name: files[name] for name in wanted.files if name in files} == taken


@pytest.mark.parametrize(
    ("name", "owners"),
    [
        ("Red-Bob Ray_12_assignsubmission_file_", ["bob"]),
        ("Team-101-Cy Wu_13_assignsubmission_file_", ["cy"]),
        ("Red_7_assignsubmission_file", ["ann"]),
        ("red_4711_88001_work.zip", ["ann"]),
        ("Mary-Ann Lee_14_assignsubmission_file_", []),
        ("Red-Cy Wu_13_assignsubmission_file_", []),
        ("Team-101", []),
    ],
)
def test_an_lms_names_a_hand_in_after_its_group(name, owners):
    people = {"ann": "Ann Lee", "bob": "Bob Ray", "cy": "Cy Wu", "101": "Di Ng"}
    students = [
        SimpleNamespace(id=each, first_name=whole, last_name="", email="", lms_user_id="")
        for each, whole in people.items()
    ]
    groups = {"Red": ("ann", "bob"), "Team-101": ("cy",)}
    found = sort_out(members_of({f"{name}/solution.py": b"work"}), students, {}, groups)
    assert (list(found.files), len(found.unmatched)) == (owners, 1 - len(owners))
