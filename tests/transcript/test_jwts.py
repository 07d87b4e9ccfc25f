"""A history may quote an older version of the request's JWT. No transcript keeps it."""

import base64
import json

import openai
import pytest
from support.repair import token

from ptc_lab import standin, to_tools
from ptc_lab.transcript import make_exchange
from ptc_lab.transcript.jwts import versions_in

OLD, NEW, OTHER_USERS = token("ann", 1), token("ann", 2), token("bob", 1)


def test_only_versions_of_the_requests_own_token_are_hidden():
    exchange = make_exchange({"input": f"{OLD}\n{OTHER_USERS}"}, {"output": []}, secrets=[NEW])
    assert exchange["request"]["input"] == f"[hidden]\n{OTHER_USERS}"


def test_the_stand_in_does_not_record_an_older_token(tmp_path):
    path = tmp_path / "run.jsonl"
    tools = to_tools(standin.Warehouse().tools())
    with standin.serve("order", record=path) as url, openai.OpenAI(base_url=url, api_key=NEW) as client:
        client.responses.create(model=standin.MODEL, input=f"A tool said {OLD}", tools=tools)
    assert json.loads(path.read_text())["request"]["input"] == "A tool said [hidden]"


def test_an_older_token_that_only_the_response_quotes_is_hidden():
    exchange = make_exchange({"previous_response_id": "resp_1"}, {"output": [{"result": OLD}]}, secrets=[NEW])
    assert exchange["response"] == {"output": [{"result": "[hidden]"}]}


@pytest.mark.parametrize("text", ["{}.json", "eyJzdGF0ZSI6MX0.{}", "eyJhIjoxfQ.x.{}.", "?token=Bearer%20{}&page=1"])
def test_an_older_token_is_found_inside_other_text(text):
    assert versions_in(text.format(OLD), of_secrets=[NEW]) == {OLD}


def test_an_older_token_is_found_although_its_header_has_spaces():
    header = base64.urlsafe_b64encode(b'{ "alg": "RS256" }').decode()
    old, new = (header + jwt[jwt.index(".") :] for jwt in (OLD, NEW))
    assert versions_in(f"Bearer {old}", of_secrets=[new]) == {old}
