"""Every shipped exercise, alone in a task of a course's own, in English and in Chinese."""

import io
import re
import tokenize

import pytest

from tilecamp.classroom.authoring.drafts import Drafting, fitting_question
from tilecamp.classroom.authoring.kit import kit_masters
from tilecamp.classroom.authoring.merging import merged, merged_code
from tilecamp.classroom.authoring.one_language import CHINESE, code_of, python_in
from tilecamp.classroom.authoring.scaffold import SKIM
from tilecamp.classroom.authoring.stubs import STUB, without_answers
from tilecamp.exercises import EXERCISES
from tilecamp.exercises.syllabus import Syllabus
from tilecamp.records.settings import Settings, read_toml
from tilecamp.records.syllabus import SyllabusFile, TaskEntry

SHIPPED = [name for name, each in EXERCISES.items() if not each.source]
PROSE = re.compile(r"\b[a-z]+ [a-z]+ [a-z]+ [a-z]+\b")
FORMULAS = re.compile(r"(?s)```.*?```|\$\$.*?\$\$|`[^`]*`|loss = sum over[^\n]*")


def drafted(plan, language, is_own=True):
    settings = Settings(language=language, speed=True)
    return Drafting(kit_masters(), plan, settings, is_own, fitting_question(plan)).draft()


def alone(name):
    return Syllabus(file=SyllabusFile(task=(TaskEntry(name="hw", exercises={name: 5}),))).plan("hw")


def given(plan, language, is_own=True):
    """The Markdown and the Python that students get."""
    draft, cells = drafted(plan, language, is_own)
    stub = python_in(language, STUB[0])
    code = [
        without_answers(text, name).replace(STUB[0], stub)
        for name, text in draft.files.items()
        if ".py" in name
    ]
    code += [cell.source for cell in cells if cell.cell_type == "code"]
    return [cell.source for cell in cells if cell.cell_type == "markdown" and cell.id != "reflection"], code


def remarks(source):
    tokens = tokenize.generate_tokens(io.StringIO(source).readline)
    return [each.string for each in tokens if each.type == tokenize.COMMENT or each.string.startswith('"""')]


def assert_one_language(plan, is_own):
    (both, both_code), (english, english_code), (chinese, chinese_code) = (
        given(plan, language, is_own) for language in ("both", "en", "zh")
    )
    assert not CHINESE.search("".join(english + english_code))
    for text in (*chinese, *(each for source in chinese_code for each in remarks(source))):
        assert not PROSE.search(FORMULAS.sub("", text)), text
    assert CHINESE.findall("".join(chinese)) == CHINESE.findall("".join(both))
    for whole, in_english, in_chinese in zip(
        both + both_code, english + english_code, chinese + chinese_code, strict=True
    ):
        assert all(
            line in in_english for line in whole.split("\n") if not CHINESE.search(line) and "·" not in line
        )
        assert CHINESE.findall(re.sub(r"第 \d+ 步：", "", in_chinese)) == CHINESE.findall(
            re.sub(r"第 \d+ 步：", "", whole)
        )
    for versions in zip(both_code, english_code, chinese_code, strict=True):
        assert len({code_of(each) for each in versions}) == 1
        assert code_of(versions[0])


@pytest.mark.parametrize("name", SHIPPED)
def test_an_exercise_is_in_one_language_with_its_code_unchanged(name):
    assert_one_language(alone(name), is_own=True)


@pytest.mark.parametrize("task", {EXERCISES[name].task: None for name in SHIPPED})
def test_a_built_in_task_is_in_one_language(task):
    assert_one_language(Syllabus().plan(task), is_own=False)


@pytest.mark.parametrize("name", SHIPPED)
def test_an_exercise_speaks_of_no_other_task_file_or_language(name):
    plan = alone(name)
    text = "\n".join(sum(given(plan, "both"), []))
    assert not re.search(r"(?i)\btasks? \d|任务 \d|上一题", text)
    assert {*re.findall(r"(?a)\b\w+\.py\b", text)} <= {*drafted(plan, "both")[0].files}
    assert re.search("^nt_|ninetoothed", name) or not re.search("(?i)ninetoothed|九齿", text)


def test_only_a_lesson_with_a_language_that_the_task_lacks_may_be_skimmed():
    assert SKIM[0] in "".join(given(alone("tl_add"), "en")[0])
    assert SKIM[0] not in "".join(given(alone("tl_gemm"), "en")[0])


@pytest.mark.parametrize("language", ["en", "zh"])
def test_the_references_and_their_known_mistakes_survive(language):
    for name in SHIPPED:
        exercise = EXERCISES[name]
        master = kit_masters() / exercise.task
        answer = drafted(alone(name), language)[0].files[exercise.file]
        assert code_of(answer) == code_of((master / exercise.file).read_text("utf-8"))
        for mistake in read_toml(master / "mistakes.toml")["mistake"]:
            assert mistake["exercise"] != name or mistake["edits"][0][0] in answer, mistake


def test_a_merge_takes_our_changes_except_where_the_instructor_made_one():
    assert merged("a\nb\nc\nd", "a\nmine\nc\nd\ne", "A\nb\nd") == "A\nmine\nd\ne"
    assert merged("a\nb", "a\nmine", "a\nours") == "a\nmine"
    assert merged("a\nb", "a\nnew\nb\nmine", "a\nnew\nb") == "a\nnew\nb\nmine"


def test_a_merge_never_changes_what_edited_code_does():
    assert merged_code("x = 1\ny = 2", "x = 1\ny = 3", "x = 5\ny = 2") == "x = 1\ny = 3"
    assert merged_code("# a\ny = 2", "# a\ny = 3", "# b\ny = 2") == "# b\ny = 3"
