"""Each heading that a finding can cite is in the lesson that it is said to be in."""

import pytest

from tilecamp.classroom.lessons import section_called
from tilecamp.exercises import EXERCISES
from tilecamp.exercises.help import lesson_of
from tilecamp.exercises.syllabus import Syllabus
from tilecamp.exercises.taught import citation, own_section, section_for, taught
from tilecamp.messages import catalogue, kind_of
from tilecamp.records.syllabus import SyllabusFile, TaskEntry

CITED = [*taught().section, *map(own_section, filter(lesson_of, EXERCISES.values()))]


def test_every_cited_heading_is_in_its_lesson_in_both_languages():
    for cited in CITED:
        found = section_called(cited.lesson, cited.heading.en)
        assert found, f"lesson {cited.lesson} has no heading {cited.heading.en!r}"
        assert found.heading("zh") == cited.heading.zh


def test_every_topic_is_a_message_or_a_kind():
    topics = {*taught().untaught, *(topic for cited in CITED for topic in cited.about)}
    assert topics <= {*catalogue(), *map(kind_of, catalogue())}


@pytest.mark.parametrize(
    ("exercise", "topics", "expected"),
    [
        ("tl_add", ["padding_in_sum", "wrong_tail", "wrong_values"], "What padding holds"),
        ("tl_add", ["wrong_tail", "wrong_values"], "The last block"),
        ("nt_add", ["unwritten"], "Masks in NineToothed"),
        ("nt_add", ["nt_not_arranged", "exception"], "Arrange, then apply"),
        ("tl_transpose", ["budget_sectors", "over_budget"], "Staging through shared memory"),
        ("tl_add", ["misspelled", "exception"], ""),
        ("tl_add", ["time_limit", "limit"], ""),
    ],
)
def test_the_most_telling_topic_decides(exercise, topics, expected):
    cited = citation(section_for(EXERCISES[exercise], topics), "en")
    assert cited.partition('"')[2].removesuffix('".') == expected


def test_a_course_with_its_own_syllabus_cites_only_the_lessons_that_it_ships():
    def cited(*others):
        tasks = [TaskEntry(name=f"hw_{each}", exercises={each: 1}) for each in ("tl_gemm", *others)]
        (exercise,) = Syllabus(file=SyllabusFile(task=tuple(tasks))).plan("hw_tl_gemm").exercises
        return section_for(exercise, ["wrong_tail"]).lesson

    assert (cited(), cited("tl_add")) == ("4", "2")
