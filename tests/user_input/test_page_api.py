"""What a page asks of the library, called here without a browser."""

import json
import re

import pytest

from ptc_lab.teach.figures import exercise
from ptc_lab.user_input import page_api


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("", ""),
        *(
            ("list(output)", f"[each for each in output if each['type'] != '{kind}']")
            for kind in ("program", "program_output", "message", "reasoning")
        ),
        *(
            ("list(output)", f"[{{k: v for k, v in each.items() if k != '{key}'}} for each in output]")
            for key in ("id", "caller", "status", "fingerprint")
        ),
        ("list(output)", "output[::-1]"),
        ("list(output)", "output * 2"),
        ("list(output)", "None"),
        ("json.dumps(value)", "str(value)"),
        ("json.dumps(value)", "value"),
        ("json.dumps(value)", "{1}"),
        ('call.get("caller")', "False"),
        ('call.get("caller")', "True"),
        ("return item", "return item | {'name': call['name']}"),
        ("return item", "return item | {'mine': 1}"),
        ("return item", "return [item]"),
        ('call["caller"]', 'call.pop("caller")'),
    ],
)
def test_the_page_ticks_what_the_notebook_ticks(old, new):
    source, names = exercise.SOLUTION.replace(old, new), {}
    exec(source, names)
    expected = [result.passed for result in exercise.check_parser(names["replay"], names["answer"])]
    files = [("", source.encode()), ("", json.dumps(exercise.record_samples()).encode())]
    html = json.loads(page_api.respond("exercise", files))["html"]
    assert [met == "met" for met in re.findall(r'<li class="(\w*)"', html)] == expected
