"""A reference answer is course material, so each of its comments is in English and in Chinese."""

import ast
import io
import re
import tokenize
from itertools import groupby

import pytest

from support import reference
from tilecamp.exercises import EXERCISES

CHINESE = re.compile("[\u4e00-\u9fff]")
GIVEN_CODE = re.compile(r"(?s)### STUDENTS GET.*?### END SOLUTION")


def comments(source):
    """The docstrings, and each run of comment lines, without the markers and the code that students get."""
    holders = (each for each in ast.walk(ast.parse(source)) if isinstance(each, ast.Module | ast.FunctionDef))
    yield from filter(None, map(ast.get_docstring, holders))
    tokens = tokenize.generate_tokens(io.StringIO(GIVEN_CODE.sub("###", source)).readline)
    found = [each for each in tokens if each.type == tokenize.COMMENT and not each.string.startswith("###")]
    for _, run in groupby(enumerate(found), lambda pair: (pair[1].start[0] - pair[0], pair[1].start[1])):
        yield "\n".join(token.string for _, token in run)


def in_one_language(source):
    """English comes before the first Chinese character."""
    return [
        text
        for text in comments(source)
        if not CHINESE.search(text) or not re.search("[A-Za-z]{2}", CHINESE.split(text)[0])
    ]


@pytest.mark.parametrize("exercise", EXERCISES.values(), ids=EXERCISES)
def test_each_comment_of_a_reference_has_both_languages(exercise):
    assert in_one_language(reference(exercise)) == []


def test_a_comment_in_one_language_is_found():
    source = '"""Only English."""\n# Both.\n# 都有。\nx = "# text"\n# 只有中文。\ny = 2  # at the end\n'
    assert in_one_language(source) == ["Only English.", "# 只有中文。", "# at the end"]
