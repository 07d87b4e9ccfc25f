import marimo

__generated_with = "0.26.1"
app = marimo.App(width="medium", app_title="The two-sided fix")


@app.cell(hide_code=True)
def _():
    import marimo as mo

    from ptc_lab.teach import (
        Explorable,
        Guess,
        NotebookOnly,
        Switch,
        code,
        exercise,
        fold,
        predict,
        probes,
        prose,
        remember,
        style,
    )
    from ptc_lab.teach.experiments import switched

    style()
    return (
        Explorable,
        Guess,
        NotebookOnly,
        Switch,
        code,
        exercise,
        fold,
        mo,
        predict,
        probes,
        prose,
        remember,
        switched,
    )


@app.cell(hide_code=True)
def _(prose):
    prose("""
    # The two-sided fix

    The request has to ask for a program, and the reply has to carry it. Half a fix is no fix.

    Five things must all be true. **On the way out**, you send the hosted tool and set `allowed_callers`. **On the
    way back**, you answer in JSON (our tools declare an `output_schema`), keep the `program`, and echo each
    `caller`.
    """)


@app.cell
def _(switched):
    NONE = {"hosted": False, "callers": False, "json_results": True, "program": False, "caller": False}
    halves = {
        "Neither side": switched(**NONE),
        "Only the way back": switched(**NONE | {"program": True, "caller": True}),
        "Only the way out": switched(**NONE | {"hosted": True, "callers": True}),
        "Both": switched(**dict.fromkeys(NONE, True)),
    }
    return (halves,)


@app.cell(hide_code=True)
def _(Guess, halves, predict):
    _half = halves["Only the way out"]
    predict(
        "half",
        "You ask for programs and answer in JSON, but keep the old parser. What becomes of an order for bolts?",
        [
            Guess(
                "It falls back to direct calls",
                _half.outcome == "falls back to direct calls",
                "That happens when the request does not ask for programs.",
            ),
            Guess(
                "It is refused with a 400",
                _half.outcome == "is refused",
                "That would be kinder. Nothing in the request looks wrong.",
            ),
            Guess(
                "It is placed more than once",
                _half.orders > 1,
                f"{_half.orders} times on the stand-in, before our turn limit. For the real API this is {_half.grade}.",
            ),
        ],
    )


@app.cell(hide_code=True)
def _(prose):
    prose("""
    ## Get the program to finish

    Every combination is a run on the stand-in, with a limit of three model turns. Its grade says what evidence,
    if any, shows that the real API would do the same. There are four ways to end; try to see them all.
    """)


@app.cell(hide_code=True)
def _(Explorable, Switch, probes, switched):
    def _render(**switches):
        run = switched(**switches)
        return {"status": f"{run.verdict} Grade: {run.grade}.", "run": probes.explained(run)}

    fix = Explorable(
        "fix",
        {
            "hosted": Switch("Hosted tool"),
            "callers": Switch("`allowed_callers`"),
            "json_results": Switch("JSON results", start=True),
            "program": Switch("Keep `program`"),
            "caller": Switch("Echo `caller`"),
        },
        _render,
        poster={"hosted": True, "callers": True},
    )
    knobs = fix.ui()
    return fix, knobs


@app.cell(hide_code=True)
def _(fix, knobs):
    fix.view(knobs)


@app.cell(hide_code=True)
def _(prose):
    prose("""
    Here are the four corners, all with JSON results. The way back alone changes nothing. The way out alone does
    harm.
    """)


@app.cell(hide_code=True)
def _(halves, probes):
    probes.outcomes_table("What is mended", halves)


@app.cell(hide_code=True)
def _(prose):
    prose("""
    ## Mend a parser

    This one has the same three faults on the way back. Can you spot them? In the notebook you can edit it, and five
    checks go green as you type.
    """)


@app.cell(hide_code=True)
def _(NotebookOnly, code, mo):
    STARTER = """\
    import json

    def replay(output):
        known = ("message", "reasoning", "function_call")
        return [item for item in output if item["type"] in known]

    def answer(call, value):
        return {
            "type": "function_call_output",
            "call_id": call["call_id"],
            "output": str(value),
        }
    """
    SOLUTION = """\
    import json

    def replay(output):
        return list(output)

    def answer(call, value):
        item = {
            "type": "function_call_output",
            "call_id": call["call_id"],
            "output": json.dumps(value),
        }
        if call.get("caller"):
            item["caller"] = call["caller"]
        return item
    """
    editor = mo.ui.code_editor(STARTER, language="python", debounce=300)
    NotebookOnly(editor, on_site=code(STARTER))
    return SOLUTION, editor


@app.cell(hide_code=True)
def _(NotebookOnly, editor, exercise):
    NotebookOnly(exercise.checklist(editor.value))


@app.cell(hide_code=True)
def _(SOLUTION, code, fold, prose):
    fold(
        "Hint 1",
        prose("Adding `program` to the list passes one check. What would pass the next one too, and next year's?"),
        fold(
            "Hint 2",
            prose("`str` of a dict is Python, not JSON. And a direct call has no `caller` to copy."),
            fold("The solution", code(SOLUTION)),
        ),
    )


@app.cell(hide_code=True)
def _(remember):
    remember("Mend the way back before you ask for programs. Drop a program, and the model writes it again.")


if __name__ == "__main__":
    app.run()
