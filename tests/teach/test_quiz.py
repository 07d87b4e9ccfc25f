"""Each answer is confirmed by running it: every option becomes a claim, and only the one marked correct may hold."""

import openai
import pytest
from support import USER, kinds

from ptc_lab import FunctionTool, ParseError, standin, to_tools, today
from ptc_lab.teach.experiments import drop_program, send_plain_text, trial
from ptc_lab.teach.figures import quiz
from ptc_lab.teach.figures.tool_access import find_access
from ptc_lab.wire.sdk_objects import without

QUESTIONS = {question.id: question for question in quiz.load_questions()}
HOSTED = {"type": "programmatic_tool_calling"}


def outputs_as(text):
    return lambda request: {
        **request,
        "input": [item | {"output": text} if "output" in item else item for item in request["input"]],
    }


def restart():
    def repeats(*edits):
        return "program" in kinds(trial("order", *edits).outputs[1])

    assert trial("order").transcript[1]["request"]["input"][3]["status"] == "in_progress"
    return {
        "no-program": repeats(drop_program),
        "schema": repeats(outputs_as("{}")),
        "resent": repeats(),
        "status": repeats(),
    }


def callers():
    def access(allowed):
        tools = to_tools([FunctionTool(name="get_stock", allowed_callers=allowed), HOSTED])
        found = find_access(tools, tools[0])
        return found.program_can_call, found.model_can_call

    seen = access(["programmatic"]), access(None)
    program, model, both = (True, False), (False, True), (True, True)
    claims = {"split": (program, model), "additive": (both, model), "open": (program, both), "hosted": (both, both)}
    return {name: claim == seen for name, claim in claims.items()}


def reply():
    run = trial("order")
    request = run.transcript[1]["request"]
    _, *items, output = request["input"]

    def resumes(*sent):
        try:
            return (
                standin.client("order").responses.create(**request | {"input": [USER, *sent]}).output[0].name
                == "get_stock"
            )
        except openai.BadRequestError:
            return False

    return {
        "all-and-caller": resumes(*items, output),
        "no-caller": resumes(*items, without(output, "caller")),
        "program-output": resumes(*items, run.outputs[-1][0]),
        "output-only": resumes(output),
    }


def schema():
    plain_text, off_schema = trial("order", send_plain_text), trial("order", outputs_as('{"error": "down"}'))
    refused = plain_text.outcome_phrase == "is refused"
    not_json = refused and "expected a JSON string" in str(plain_text.transcript[-1])
    return {
        "not-json": not_json,
        "no-price": off_schema.outcome_phrase == "is refused",
        "raw": not refused,
        "throws": not refused,
    }


def one_side():
    outcome = trial("order", extra_body={"tools": today.to_tools(standin.Warehouse().tools())}).outcome_phrase
    claims = {
        "direct": "falls back to direct calls",
        "works": "finishes",
        "restarts": "starts over",
        "refused": "is refused",
    }
    return {name: claim == outcome for name, claim in claims.items()}


@pytest.mark.parametrize("experiment", [restart, callers, reply, schema, one_side])
def test_the_answer_key_is_what_really_happens(experiment):
    question = QUESTIONS[experiment.__name__.replace("_", "-")]
    assert experiment() == {option.id: option.correct for option in question.options}


def test_guessing_scores_at_most_two():
    questions = list(QUESTIONS.values())
    for pick_by_length in (max, min):
        picks = [pick_by_length(question.options, key=lambda option: len(option.text)) for question in questions]
        assert sum(pick.correct for pick in picks) <= 2
    for seed in range(50):
        shuffled = quiz.shuffle_options(questions, seed)
        for index in range(4):
            assert sum(question.options[index].correct for question in shuffled) <= 2


def test_a_broken_question_file_names_the_place(tmp_path):
    (tmp_path / "q.toml").write_text('[[question]]\nid = "a"')
    with pytest.raises(ParseError, match=r"q.toml: question\[0\].prompt"):
        quiz.load_questions(tmp_path / "q.toml")
