"""The repair's state never holds the request's own key, even if a tool returns it, and the program still gets it."""

import json

import openai
import pytest
from support import CALLER, PO, USER, answer, call, message
from support.repair import TOOLS, WAITING, Upstream, ask, token

KEY, NEW_KEY = "sk-proj-4fT9xQ2mZ7vB1nL8cR5w", "sk-proj-8hJ3kP6sD0yU4eW7aG2t"
SECOND_CALL = call(2, call_id="call_Zq7Lm2Xv9Bn4Rt6Yw1Kd8Hs3", arguments='{"step":2}', caller=CALLER)
SECOND_RESULT = answer(call_id=SECOND_CALL["call_id"])
KEYS = {
    "the same key": ([KEY, KEY, KEY], {}),
    "a JWT that is renewed for each request": ([token("me", hour) for hour in range(3)], {}),
    "a key that changes under a named owner": ([KEY, KEY, NEW_KEY], {"owner": "team"}),
}


def result_quoting(key):
    return answer(output=json.dumps({"debug": f"Bearer {key}"}))


def stored_bytes(state):
    return b"".join(path.read_bytes() for path in state.parent.glob(f"{state.name}*"))


def run_to_second_pause(state, keys, options):
    """Return the upstream, and a client with the last key. The first tool has returned the first key."""
    upstream = Upstream(replies=[WAITING, [SECOND_CALL], [PO | {"result": keys[0]}, message()], [message()]])
    first, second, third = (upstream.client(["f"], key, state=state, **options) for key in keys)
    ask(first, [USER], TOOLS)
    ask(second, [USER, call(), result_quoting(keys[0])], TOOLS)
    return upstream, third


@pytest.mark.parametrize(("keys", "options"), KEYS.values(), ids=KEYS)
def test_a_key_in_a_result_is_not_stored_and_goes_back_unchanged(tmp_path, keys, options):
    upstream, client = run_to_second_pause(tmp_path / "state.db", keys, options)
    history = [USER, call(), result_quoting(keys[0]), SECOND_CALL, SECOND_RESULT]
    shown = ask(client, history, TOOLS)
    ask(client, [*history, *shown, USER], TOOLS)

    assert result_quoting(keys[0]) | {"caller": CALLER} in upstream.last["input"]
    assert PO | {"result": keys[0]} in upstream.last["input"]
    assert b"[credential-" in stored_bytes(tmp_path / "state.db")
    assert keys[0].encode() not in stored_bytes(tmp_path / "state.db")


def test_a_masked_result_gets_its_key_back_from_the_headers(tmp_path):
    upstream, client = run_to_second_pause(tmp_path / "state.db", *KEYS["the same key"])
    ask(client, [USER, call(), answer(output="[old]"), SECOND_CALL, SECOND_RESULT], TOOLS)
    assert result_quoting(KEY) | {"caller": CALLER} in upstream.last["input"]


def test_a_waiting_program_is_refused_if_no_part_of_the_request_has_the_old_key(tmp_path):
    upstream, client = run_to_second_pause(tmp_path / "state.db", *KEYS["a key that changes under a named owner"])
    with pytest.raises(openai.BadRequestError, match="which the repair does not store"):
        ask(client, [USER, SECOND_CALL, SECOND_RESULT], TOOLS)
    assert len(upstream.bodies) == 2


def test_a_finished_turn_goes_as_the_agent_sent_it_if_its_key_is_lost(tmp_path):
    upstream = Upstream(replies=[WAITING, [PO | {"result": KEY}, message()], [message()]])
    old, new = (upstream.client(["f"], key, state=tmp_path / "state.db", owner="team") for key in (KEY, NEW_KEY))
    history = [USER, call(), answer(), message(), USER]
    for client, length in ((old, 1), (old, 3), (new, 5)):
        ask(client, history[:length], TOOLS)
    assert upstream.last["input"] == history


def test_a_recording_hides_the_version_of_a_jwt_that_only_another_process_has_sent(tmp_path):
    old, new = token("me", 1), token("me", 2)
    client = Upstream(replies=[[message()]]).client(key=new, record=tmp_path / "run.jsonl")
    ask(client, [USER, call(), result_quoting(old)], TOOLS)
    recorded = (tmp_path / "run.jsonl").read_text()
    assert "Bearer [hidden]" in recorded and old not in recorded
