"""Which fork servers `tilecamp check` starts before it has read its exercises."""

import subprocess
import sys

import pytest

from support import ROOT
from tilecamp.student.head_start import likely_languages, start_servers

TASK = str(ROOT / "solutions" / "task2")


@pytest.mark.parametrize(
    ("words", "languages"),
    [
        ([TASK], {"tilelang", "ninetoothed"}),
        (["--seed", "3", TASK, "--json"], {"tilelang", "ninetoothed"}),
        ([TASK, "--exercise", "nt_add"], {"ninetoothed"}),
        ([TASK, "--device", "remote"], set()),
        ([TASK, "--device=native"], set()),
        ([TASK, "--help"], set()),
    ],
)
def test_only_the_languages_of_a_local_check_are_started(words, languages):
    assert likely_languages(words) == languages


@pytest.mark.parametrize("words", [["--exercise"], ["--device", "abacus"], ["no such folder"]])
def test_a_mistake_is_left_for_the_command_to_report(words, capsys):
    start_servers(words)
    assert tuple(capsys.readouterr()) == ("", "")


def test_the_guess_does_not_wait_for_numpy():
    code = (
        "import sys, tilecamp.student.head_start as h; h.likely_languages([]); print('numpy' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=TASK, text=True) == "False\n"
