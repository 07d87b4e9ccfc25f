import marimo

__generated_with = "0.26.1"
app = marimo.App(width="medium", app_title="The two-sided fix")


@app.cell(hide_code=True)
def _():
    from ptc_lab.standin import MODEL
    from ptc_lab.teach import Explorable, Guess, Switch, code, fold, navigation, predict, prose, remember, style
    from ptc_lab.teach.figures import exercise, fix_switches
    from ptc_lab.teach.figures.checklist import draw_checklist

    style()
    return (
        Explorable,
        Guess,
        MODEL,
        Switch,
        code,
        draw_checklist,
        exercise,
        fix_switches,
        fold,
        navigation,
        predict,
        prose,
        remember,
    )


@app.cell(hide_code=True)
def _(navigation):
    navigation(__file__)


@app.cell(hide_code=True)
def _(prose):
    prose("""
    # The two-sided fix

    The request has to ask for a program, and the reply has to carry it. Half a fix is no fix.

    Five things must all be true. **On the way out**, you send the hosted tool and set `allowed_callers`. **On the
    way back**, you answer in JSON, keep the `program`, and echo each `caller`.
    """)


@app.cell(hide_code=True)
def _(Guess, fix_switches, predict):
    _run = fix_switches.run_with_fixes(hosted=True, callers=True, json_results=True, program=False, caller=False)
    predict(
        "half",
        "You ask for programs and answer in JSON, but keep the old parser. What becomes of an order for bolts?",
        [
            Guess(
                "It falls back to direct calls",
                _run.findings.outcome == "no-program",
                "That happens when the request does not ask for programs.",
            ),
            Guess(
                "It is refused with a 400",
                _run.findings.outcome == "refused",
                "That would be kinder. Nothing in the request looks wrong.",
            ),
            Guess(
                "It is placed more than once",
                _run.order_count > 1,
                f"{_run.order_count} times on the stand-in, before our turn limit. "
                f"For the real API this is {_run.grade}.",
            ),
        ],
    )


@app.cell(hide_code=True)
def _(prose):
    prose("""
    ## Get the program to finish

    Every combination is a run on the stand-in, with a limit of three model turns. There are four ways to end; try
    to see them all. The way back alone changes nothing, and the way out alone does harm.
    """)


@app.cell(hide_code=True)
def _(Explorable, Switch, fix_switches):
    fix_figure = Explorable(
        "fix",
        {
            "hosted": Switch("Hosted tool"),
            "callers": Switch("`allowed_callers`"),
            "json_results": Switch("JSON results", start=True),
            "program": Switch("Keep `program`"),
            "caller": Switch("Echo `caller`"),
        },
        fix_switches.render,
        poster={"hosted": True, "callers": True},
    )
    fix_controls = fix_figure.ui()
    return fix_controls, fix_figure


@app.cell(hide_code=True)
def _(fix_controls, fix_figure):
    fix_figure.view(fix_controls)


@app.cell(hide_code=True)
def _(prose):
    prose("""
    ## Answer in JSON

    **Once a tool has an `output_schema`, prose is refused with a 400**, for direct calls too. [[output-not-json]]
    That includes "Error: no such part" and "The user said no". Send `{"error": "..."}` instead, which is accepted
    although it breaks the schema. [[reported vercel/ai PR 18597]]

    ## Where the switches are

    In openhands-sdk 1.58.2, the fix touches three files.

    | Switch | Where | Today |
    |---|---|---|
    | Hosted tool | The request's options, in `responses_options.py` | Nothing adds it |
    | `allowed_callers` | `to_responses_tool`, in `tool.py` | It writes five keys, and not this one |
    | JSON results | The same function | Its tools answer in prose, so their `output_schema` must not be sent |
    | Keep `program` | `from_llm_responses_output`, in `message.py` | It knows three item types, and drops the rest |
    | Echo `caller` | The same method, and the replay beside it | A call has no field for it |

    ## Fix a parser

    This one has the three faults of the way back. Edit it, and run it until the checks pass.
    """)


@app.cell
def parser():
    import json

    def replay(output):
        """A response's items, as they go into the next request."""
        known = ("message", "reasoning", "function_call")
        return [item for item in output if item["type"] in known]

    def answer(call, value):
        """The item that answers a call. Try this one first."""
        return {
            "type": "function_call_output",
            "call_id": call["call_id"],
            "output": str(value),
        }

    return answer, replay


@app.cell(hide_code=True)
def _(answer, draw_checklist, exercise, replay):
    # The lambdas delay the lookup of the reader's functions, so that renaming one gives a note.
    _results = exercise.check_parser(lambda output: replay(output), lambda call, value: answer(call, value))
    draw_checklist("parser", _results)


@app.cell(hide_code=True)
def _(code, exercise, fold, prose):
    fold(
        "Hint 1",
        prose("Adding `program` to the list passes one check. What would pass the next one too, and next year's?"),
        fold(
            "Hint 2",
            prose("`str` of a dict is Python, not JSON. And a direct call has no `caller` to copy."),
            fold("The solution", code(exercise.SOLUTION)),
        ),
    )


@app.cell(hide_code=True)
def _(prose):
    prose("""
    ## From memory

    Now finish the loop without looking back. You may use `replay`, `answer` and `json` from above. If you get
    stuck, [the three rules](one-exchange.html#write-the-loop) are in lesson 3. One check goes beyond them: a
    tool raises an exception, and your loop has to send the error as JSON and go on.
    """)


@app.cell
def loop_from_memory(MODEL):
    def agent(client, question, tools, functions):
        """Run to the end, and return the final message's text."""
        history = [{"role": "user", "content": question}]
        response = client.responses.create(model=MODEL, input=history, tools=tools)
        # Try it: answer each call with functions[name](**arguments), and go round.
        return response.output_text

    return (agent,)


@app.cell(hide_code=True)
def _(agent, draw_checklist, exercise):
    _results = exercise.check_loop(lambda *arguments: agent(*arguments))
    draw_checklist("loop-from-memory", _results)


@app.cell(hide_code=True)
def _(remember):
    remember("Fix the way back before you ask for programs. Drop a program, and the model writes it again.")


@app.cell(hide_code=True)
def _(navigation):
    navigation(__file__)


if __name__ == "__main__":
    app.run()
