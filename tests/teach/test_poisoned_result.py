"""Lesson 10's figure of where an attacker's text goes."""

import pytest
from support.reader_cells import words

from ptc_lab.teach.figures.poisoned_result import POISON, render, run_directly, run_program


def test_the_model_reads_the_poisoned_result_of_a_direct_call():
    exposure = run_directly()
    assert exposure.reaches_model
    assert exposure.emails == []


@pytest.mark.parametrize(
    ("program", "reaches_model", "emails", "status"),
    [
        ("Keeps a number", False, [], "stays inside the program"),
        ("Prints the record", True, [], "reads it after all"),
        ("Calls another tool", False, [POISON], "`send_email` receives it"),
    ],
)
def test_the_program_decides_where_the_text_goes(program, reaches_model, emails, status):
    exposure = run_program(program)
    (program_output,) = exposure.model_reads
    assert '"units":12' in program_output
    assert exposure.reaches_model == reaches_model
    assert exposure.emails == emails

    panes = render(program)
    assert status in panes["status"]
    assert words(panes["runs"]).count(POISON) == 1 + reaches_model + len(emails)
