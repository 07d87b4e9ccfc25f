"""OpenHands' parser, which loses what OpenHands loses."""

import json

from support import CALLER, P, R, answer, call, message

from ptc_lab import parse_output, standin, today


def test_today_reproduces_what_openhands_replayed(shared):
    lines = [json.loads(line) for line in (shared / "openhands-1.58.2-replays.jsonl").read_bytes().splitlines()]
    assert len(lines) == 40
    assert [today.to_input(today.parse_output(line["output"])) for line in lines] == [
        line["replayed"] for line in lines
    ]


def test_today_loses_ptc_in_both_directions():
    kept = today.parse_output([message(), R, P, call(caller=CALLER)])
    assert [item.type for item in kept] == ["reasoning", "message", "function_call"]
    assert today.to_input(parse_output([P, answer(caller=CALLER)])) == [answer()]
    (tool,) = today.to_tools([*standin.Warehouse().tools("get_stock"), {"type": "programmatic_tool_calling"}])
    assert (list(tool), tool["strict"]) == (["type", "name", "description", "parameters", "strict"], False)


def test_today_drops_a_message_whose_content_is_a_string():
    assert today.parse_output([message(content="Hi.")]) == []
