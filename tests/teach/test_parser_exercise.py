"""Lesson 5's parser checks pass every right solution, and fail every wrong one with a true message."""

import json
import warnings
from copy import deepcopy

import pytest
from support.mutants import mutants
from support.reader_cells import cell_code, edit, in_hidden_cell, run_cell

from ptc_lab.teach import guard
from ptc_lab.teach.figures import exercise, parser_samples
from ptc_lab.teach.figures.exercise import SOLUTION

pytestmark = pytest.mark.slow

WITH_LOOPS = """\
import json

def replay(output):
    kept = []
    for item in output:
        kept.append(dict(item))
    return kept

def answer(call, value):
    item = dict(type="function_call_output", call_id=call["call_id"])
    item["output"] = json.dumps(value, indent=2, sort_keys=True)
    if "caller" in call:
        item["caller"] = call["caller"]
    return item
"""
WITH_COMPREHENSIONS = """\
import json

def replay(output):
    return [{name: field for name, field in item.items()} for item in output]

def answer(call, value):
    copied = {name: call[name] for name in ("call_id", "caller") if call.get(name) is not None}
    return {"type": "function_call_output", "output": json.dumps(value, ensure_ascii=False), **copied}
"""
REPLAYED = "list(output)"
DUMPED = "json.dumps(value)"


def check(source):
    names = run_cell(source)
    replay = in_hidden_cell("lambda output: replay(output)", names)
    answer = in_hidden_cell("lambda call, value: answer(call, value)", names)
    return exercise.check_parser(replay, answer)


def ticks(source):
    """Return a character for each check: + if it passes, and - if it fails."""
    return "".join("+" if result.passed else "-" for result in check(source))


def first_problem(source):
    return next(result.problem for result in check(source) if result.problem)


def test_the_exercise_starts_broken_and_its_first_hint_is_true():
    starter = cell_code(5, "parser")
    assert ticks(starter) == "-----"
    assert ticks(edit(starter, '"message", ', '"message", "program", ')) == "+----"


@pytest.mark.parametrize(
    "source",
    [
        SOLUTION,
        WITH_LOOPS,
        WITH_COMPREHENSIONS,
        *(
            edit(SOLUTION, REPLAYED, replayed)
            for replayed in (
                "output",
                "tuple(output)",
                "(item for item in output)",
                "[output.pop(0) for _ in list(output)]",
                "json.loads(json.dumps(output, sort_keys=True))",
                "[item for item in output if item['type']]",
            )
        ),
        edit(SOLUTION, "return list(output)", "yield from output"),
        edit(SOLUTION, REPLAYED, "to_input(parse_output(output))") + "from ptc_lab import parse_output, to_input",
        edit(SOLUTION, DUMPED, "json.dumps(value, separators=(',', ':'))"),
        edit(SOLUTION, 'call.get("caller")', "True", '= call["caller"]', '= call.get("caller")'),
        edit(SOLUTION, '= call["caller"]', '= dict(call["caller"])'),
        edit(SOLUTION, "return item", "return item | {'name': call['name'], 'status': 'completed'}"),
    ],
)
def test_a_right_solution_passes_in_any_style(source):
    assert [result.problem for result in check(source)] == [""] * 5


def keeping(condition):
    return f"[item for item in output if {condition}]"


def keeping_fields(condition):
    return f"[{{name: value for name, value in item.items() if {condition}}} for item in output]"


USUAL_TYPES = ("message", "reasoning", "function_call", "program", "program_output")


@pytest.mark.parametrize(
    ("replayed", "says"),
    [
        ("list({item['type']: item for item in output}.values())", "type function_call does not go back"),
        ("list({item.get('id'): item for item in output}.values())", "does not go back"),
        ("list({json.dumps(item): item for item in output}.values())", "does not go back"),
        ("list({item.get('call_id', id(item)): item for item in output}.values())", "does not go back"),
        *((f"output[:{count}]", "does not go back") for count in (1, 2, 3, 4, 8, 20, 100, 1000)),
        *((f"output[-{count}:]", "does not go back") for count in (1, 4, 50)),
        ("output[::-1]", "another order"),
        *(
            (f"sorted(output, key=lambda item: item['type'] {test})", "another order")
            for test in ("!= 'reasoning'", "== 'message'", "== 'function_call'", "!= 'program_output'")
        ),
        ("output * 2", "more often than it came"),
        ("output + [{'role': 'user', 'content': 'Go on.'}]", "that the response does not have"),
        ("output or None", "should return a list, but it returned None"),
        ("[output]", "should be a dict"),
        ("[item | {'id': {1}} for item in output]", "cannot be sent as JSON"),
        (keeping(f"item['type'] in {USUAL_TYPES}"), "does not go back"),
        *(
            (keeping(f"item['type'] != '{item_type}'"), f"type {item_type} does not go back")
            for item_type in (*USUAL_TYPES, "custom_tool_call", "web_search_call", "compaction")
        ),
        (keeping("'id' in item"), "does not go back"),
        (keeping("item.get('status') != 'incomplete'"), "type program_output does not go back"),
        (keeping("item.get('phase') != 'commentary'"), "type message does not go back"),
        (keeping("item['type'] != 'function_call' or 'caller' in item"), "type function_call does not go back"),
        *(
            (keeping_fields(f"name != '{name}'"), f"loses its {name}.")
            for name in ("id", "type", "caller", "status", "fingerprint", "phase", "encrypted_content")
        ),
        (keeping_fields("value"), "loses its content"),
        (keeping_fields("value is not None"), "loses a field that the API may add one day"),
        ("[item | {'seen': True} for item in output]", "gains the field seen"),
        ("json.loads(json.dumps(output).replace('false', '0'))", "has another value in a field"),
        ("json.loads(json.dumps(output).replace('in_progress', 'completed'))", "has another value in its status"),
    ],
)
def test_a_wrong_replay_is_told_what_it_does(replayed, says):
    assert says in first_problem(edit(SOLUTION, REPLAYED, replayed))


def test_a_list_of_types_fails_however_many_the_messages_name():
    known_types = set()
    for _ in range(50):
        problem = first_problem(edit(SOLUTION, REPLAYED, keeping(f"item['type'] in {list(known_types)}")))
        if not problem.startswith("An item of type "):
            break
        known_types.add(problem.split()[4])
    assert problem.startswith("An item of a type that the API may add one day does not go back")
    assert parser_samples.INVENTED_TYPE not in problem


@pytest.mark.parametrize(
    ("old", "new", "passed", "says"),
    [
        (DUMPED, "str(value)", "++-+-", "your output is not JSON: {'sku'"),
        (DUMPED, "value", "++-+-", "should be a string of JSON, but it is a value of type dict"),
        (DUMPED, "value if isinstance(value, str) else json.dumps(value)", "++-++", "not JSON: Error: no such part"),
        (DUMPED, """str(value).replace("'", '"')""", "++-++", "is not JSON"),
        (DUMPED, "json.dumps(str(value))", "++-+-", "but a program that parses your output gets"),
        (DUMPED, "json.dumps({'result': value})", "++-+-", "gets {'result':"),
        (DUMPED, "json.dumps(value or {})", "++-++", "The tool returned [], but"),
        (DUMPED, "json.dumps(value)[:10000]", "++-++", "is not JSON"),
        ('call["call_id"]', 'call["id"]', "++-+-", 'needs a "call_id"'),
        ('item["caller"]', 'item["caler"]', "++---", "no field named 'caler'"),
        ("return item", "return call | item", "++-+-", "no field named 'arguments'"),
        ("    return item", "        return item", "++--+", "should return a dict, but it returned None"),
        ('= call["caller"]', '= call.pop("caller")', "++---", "answer changes the call"),
        ('call.get("caller")', "False", "+++--", "The call has a caller, but your output has none."),
        ('call.get("caller")', 'call["caller"]', "++--+", "KeyError: 'caller'. See line 14: if call[\"caller\"]:"),
        (
            '= call["caller"]',
            '= {"type": "program", "caller_id": call["caller"].get("caller_id")}',
            "+++-+",
            "Copy the whole dict",
        ),
        ("return item", "return {'caller': {'type': 'direct'}} | item", "+++-+", "A direct call has no caller"),
        ("def replay", "def reply", "--++-", "This figure needs your cell to define replay."),
    ],
)
def test_a_wrong_answer_fails_its_own_checks_and_is_told_why(old, new, passed, says):
    source = edit(SOLUTION, old, new)
    assert ticks(source) == passed
    assert says in first_problem(source)


def test_the_run_on_the_stand_in_does_not_blame_the_reader_for_its_own_loop():
    twice_encoded = check(edit(SOLUTION, DUMPED, "json.dumps(json.dumps(value))"))
    assert twice_encoded[-1].problem.startswith('place_order({"sku":"bolt","units":40}) returned')
    unreadable_message = check(edit(SOLUTION, REPLAYED, "[i | {'content': 1} if 'role' in i else i for i in output]"))
    assert unreadable_message[-1].problem.startswith("The stand-in refused a request")


@pytest.mark.parametrize(
    "body",
    ["while True:\n  try: 1 / 0\n  except Exception: pass", "while True:\n  __import__('time').sleep(0.05)"],
)
def test_an_endless_loop_is_stopped_and_earns_nothing(body, monkeypatch):
    monkeypatch.setattr(exercise, "TIMEOUT_SECONDS", 0.3)
    monkeypatch.setattr(guard, "TIMEOUT_SECONDS", 0.3)
    assert ticks(f"{SOLUTION}\ndef replay(output):\n {body}") == "-----"


# The mutants are judged by what the exercise asks for, on data that the checks do not use.

ITEMS = [{"type": f"Type{-number % 7}", "id": f"ID{number}", "of": [None, number, ""]} for number in range(1500)]
OUTPUTS = [
    [],
    ITEMS[:1],
    ITEMS[:1] * 2,
    ITEMS[:5],
    [{"type": "bare"}, {"type": "b", "A_long_name": 0, "c": None}],
    ITEMS,
]
CALL = {"type": "function_call", "id": "fc_AbCdEf", "call_id": "call_AbCdEf", "name": "Tool", "arguments": "{}"}
CALLERS = [{"type": "program", "caller_id": "call_GhI", "more": 1}, {"type": "direct"}, None]
CALLS = [CALL, *(CALL | {"caller": caller} for caller in CALLERS)]
VALUES = [{"A": [True, None, "it's"]}, "Text", [2, 1], 7, 0, "", [], None, list(range(2000))]


def is_right(source):
    names = run_cell(source)
    try:
        for output in OUTPUTS:
            returned = names["replay"](deepcopy(output))
            assert isinstance(returned, list) and returned == output
        for call in CALLS:
            for value in VALUES:
                item = {"caller": None} | names["answer"](deepcopy(call), deepcopy(value))
                assert repr(json.loads(item.pop("output"))) == repr(value)
                assert item == {
                    "type": "function_call_output",
                    "call_id": call["call_id"],
                    "caller": call.get("caller"),
                }
    except Exception:
        return False
    return True


@pytest.mark.parametrize(
    "solution", [SOLUTION, WITH_LOOPS, WITH_COMPREHENSIONS], ids=["own", "loops", "comprehensions"]
)
def test_a_mutant_passes_only_if_it_still_behaves_as_it_should(solution):
    misjudged = []
    wrong_count = 0
    with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
        for mutant in mutants(solution):
            should_pass = is_right(mutant)
            wrong_count += not should_pass
            if (ticks(mutant) == "+++++") != should_pass:
                misjudged.append(mutant)
    assert misjudged == []
    assert wrong_count > 200
