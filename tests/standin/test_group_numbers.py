"""The stand-in numbers each program, so that it can tell when a client changes their order."""

from ptc_lab import run, standin
from ptc_lab.standin.stamped_ids import read_stamp


def test_a_new_program_comes_after_one_of_which_only_the_reasoning_is_left():
    client = standin.client(program="text(1)")
    first_turn = run(client, model="m", input="Go.", tools=standin.Warehouse().tools()).history
    trimmed = [item for item in first_turn if item.get("type") not in ("program", "program_output")]
    history = [*trimmed, {"role": "user", "content": "Again."}]
    second_turn = run(client, model="m", input=history, tools=standin.Warehouse().tools()).history
    numbers = [read_stamp(item["id"]).group_number for item in second_turn if item.get("type") == "reasoning"]
    assert numbers == [1, 2]
