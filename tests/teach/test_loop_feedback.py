"""What lessons 3, 5 and 7 say about the reader's loop is true, and names the cause."""

import pytest
from support.object_loops import LIBRARY_OBJECT_LOOP, SDK_OBJECT_LOOP
from support.reader_cells import cell_code, edit, in_hidden_cell, run_cell, words

from ptc_lab.teach.figures import anatomy, conformance_cases, exercise, paused_program
from ptc_lab.teach.watch import watch_loop

pytestmark = pytest.mark.slow

LOOP = SDK_OBJECT_LOOP
RUN_TOOL = "value = functions[call.name](**json.loads(call.arguments))"
ERROR = '{"error": str(error)}'
LOOP_THAT_CATCHES = edit(
    LOOP,
    RUN_TOOL,
    f"try:\n                {RUN_TOOL}\n            except Exception as error:\n                value = {ERROR}",
)
DROP_PROGRAM = ("in response.output]", 'in response.output if item.type != "program"]')
DELETE_RULE_3 = ("return response.output_text", "pass")


def watch(*changes):
    names = run_cell(edit(LOOP, *changes))
    return watch_loop(in_hidden_cell("lambda: agent", names), in_hidden_cell("lambda: TASK", names))


def figure_words(run):
    """Return the text of lesson 3's figure at its first step."""
    panes = paused_program.render(run, 1)
    return " ".join(pane if isinstance(pane, str) else words(pane) for pane in panes.values())


@pytest.mark.parametrize(
    ("changes", "says", "does_not_say"),
    [
        (DROP_PROGRAM, "after 5 requests, because the model had written 5 programs", "no limit"),
        (DROP_PROGRAM, "It starts over, with 4 orders placed. Request 2 lacks the program", "midway"),
        (DELETE_RULE_3, "It goes on after the final message, with 4 orders placed. Response 3 has", "midway"),
        (DELETE_RULE_3, "✕ sent after the final message", "no request follows"),
        ((*DELETE_RULE_3, "range(10)", "range(6)"), "△ It goes on after the final message", "finishes"),
        (("input=history", "input=question"), "Request 2 lacks the program that response 1 sent", "response 5 sent"),
        (("    history = [", '    tools[0]["name"] = "buy"\n    history = ['), "do not rename them", "gateway"),
        (("json.dumps(value)", "value"), "so use json.dumps", "no request follows"),
        (("history.append(answer)", "history += answer"), "Add one item with append", "no request follows"),
        (("history.append", "histroy.append"), "See line 24: histroy.append(answer)", "no request follows"),
        (("range(10)", "range(2)"), 'sent no output for its call get_stock({"sku":"bolt"})', "goes on"),
        (("**json.loads", "json.loads"), "place_order() takes 0 positional arguments", "function()"),
        (("call.name", 'call["name"]'), "its to_dict() gives a dict. See line 18", "refused"),
        (("json.dumps(value)", "json.dumps({})"), '"units":40}, but your loop sent: {}', "refused"),
        ((RUN_TOOL, f"{RUN_TOOL}; {RUN_TOOL}"), "more than once for one call", "refused"),
        (("def agent", "async def agent"), "Define it with a plain def", "sent no request"),
        (("return response", "yield response"), "Use return", "sent no request"),
        (('"order"', '["order"]'), "No task is named ['order']", "Your code raised"),
    ],
)
def test_lesson_3_names_the_cause(changes, says, does_not_say):
    text = figure_words(watch(*changes))
    assert says in text
    assert does_not_say not in text


def test_an_edit_to_the_tools_does_not_reach_the_next_run():
    watch("    history = [", '    tools[0]["parameters"]["properties"].clear()\n    history = [')
    assert watch().request(1)["tools"][0]["parameters"]["properties"]


@pytest.mark.parametrize(
    ("changes", "label"),
    [
        ((), "request 2 all so far + function_call_output First"),
        (DROP_PROGRAM, "request 2 3 earlier items + function_call_output ✕ lacks program"),
        (("history +=", "history ="), "request 2 3 earlier items +"),
        (('"order"', '"late"'), "request 4 all so far, and nothing new"),
        (("json.dumps(value)", "value"), "request 2 The stand-in could not read it"),
        (("range(10)", "range(0)"), "sent no request"),
    ],
)
def test_a_request_is_labelled_by_what_it_holds(changes, label):
    assert label in words(anatomy.annotated_transcript(watch(*changes)))


def check_loop(code):
    return exercise.check_loop(in_hidden_cell("lambda *arguments: agent(*arguments)", run_cell(code)))


@pytest.mark.parametrize(
    "changes",
    [
        (),
        ("[item.to_dict() for item in response.output]", "response.output"),
        (ERROR, '{"error": "It failed.", "retry": False}'),
        ("for call in calls:", "for call in reversed(calls):"),
        (
            *("store=False", "previous_response_id=response.id if _ else None"),
            *("history += [item.to_dict() for item in response.output]", "history = []"),
        ),
    ],
)
def test_a_right_loop_passes_in_any_style(changes):
    assert [result.problem for result in check_loop(edit(LOOP_THAT_CATCHES, *changes))] == [""] * 5


@pytest.mark.parametrize(
    ("changes", "passed", "says"),
    [
        (("response.output_text and not", "not"), "++-++", "ended after response 3, before the final message"),
        (("in calls:", "in calls[:1]:"), "+-++-", "Request 2 does not answer the function_call"),
        (("if call.caller:", "if True:"), "+++-+", "'NoneType' object has no attribute 'to_dict'. See line 26"),
        (("if call.caller:", "if False:"), "---+-", "lacks the caller field of the output for a call."),
        (DROP_PROGRAM, "---+-", "Request 2 lacks the program that response 1 sent. When a response is complete"),
        (DELETE_RULE_3, "-----", "Response 3 has the final message, but your loop sent another request"),
        (("return response.output_text", "return 'Done.'"), "-----", "does not return its text"),
        (("functions[call", "functons[call"), "-----", "name 'functons' is not defined"),
        (("json.dumps(value)", "json.dumps(json.dumps(value))"), "-----", "but your loop sent:"),
        (
            ("tools=tools", "tools=today.to_tools(tools)", "TASK", "from ptc_lab import today\nTASK"),
            "---+-",
            "no program",
        ),
        (('"content": question', '"content": "question"'), "-----", "Send the user's question once"),
        (("except Exception", "except KeyError"), "++++-", "A tool raised NoSuchPartError: no such part. Catch"),
        ((ERROR, "str(error)"), "++++-", 'Your loop sent: "no such part"'),
        ((ERROR, "None"), "++++-", "Your loop sent: null"),
        ((f"value = {ERROR}", "pass"), "++++-", 'Your loop sent: {"sku": "bolt"'),
        ((f"value = {ERROR}", "continue"), "++++-", "does not answer"),
        ((f"value = {ERROR}", "return str(error)"), "++++-", "ended after response 1"),
    ],
)
def test_a_wrong_loop_fails_its_own_checks_and_is_told_why(changes, passed, says):
    results = check_loop(edit(LOOP_THAT_CATCHES, *changes))
    assert "".join("+" if result.passed else "-" for result in results) == passed
    assert says in next(result.problem for result in results if result.problem)


def test_lesson_3s_own_loop_passes():
    assert [result.problem for result in check_loop(cell_code(3, "loop"))] == [""] * 5


def test_the_loop_from_memory_starts_unfinished():
    for result in check_loop(cell_code(5, "loop_from_memory")):
        assert result.problem.startswith("Your loop ended after response 1, and sent no output for its call")


@pytest.mark.parametrize(
    "changes",
    [
        ("history.append", "histroy.append"),
        (*DROP_PROGRAM, "        # 3.", "        if _ == 1: histroy.clear()\n        # 3."),
    ],
)
def test_the_readers_own_exception_comes_first(changes):
    for result in check_loop(edit(LOOP_THAT_CATCHES, *changes)):
        assert result.problem.startswith("Your code raised NameError: name 'histroy' is not defined. See line")


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        (("items + answers", "items"), "refused: Request 2 does not answer the function_call"),
        (("items + answers", "calls + answers"), "restarted: Request 2 lacks the program"),
        (('{"units": 12}', '"12 units"'), "whose output field is not JSON"),
        (("input=history", "input=history[0]"), "refused: The stand-in refused a request: request.input"),
        (("def agent", "async def agent"), "Define it with a plain def"),
        (("history +=", "histroy +="), "See line 10: histroy += to_input(items + answers)"),
        (("    history = [", "    tools.pop()\n    history = ["), "the agent never enables PTC"),
    ],
)
def test_lesson_7_gives_one_cause_for_all_five_cases(changes, says):
    names = run_cell(edit(LIBRARY_OBJECT_LOOP, *changes))
    figure = conformance_cases.check_agent(in_hidden_cell("lambda client, tools: agent(client, tools)", names))
    assert says in words(figure)
    assert (words(figure).count(": fails"), figure.html.count("<small>")) == (5, 1)
