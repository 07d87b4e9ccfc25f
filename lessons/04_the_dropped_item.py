import marimo

__generated_with = "0.26.1"
app = marimo.App(width="medium", app_title="The item the parser drops")


@app.cell(hide_code=True)
def _():
    import marimo as mo

    from ptc_lab import parse_output, standin, to_input, to_tools, today
    from ptc_lab.teach import (
        Choice,
        Explorable,
        Figure,
        Guess,
        NotebookOnly,
        Steps,
        fold,
        pair,
        predict,
        prose,
        remember,
        style,
        yours,
    )
    from ptc_lab.report import flow
    from ptc_lab.report.comparison import compare
    from ptc_lab.teach.experiments import drop_program, trial

    style()
    return (
        Choice,
        Explorable,
        Figure,
        Guess,
        NotebookOnly,
        Steps,
        compare,
        drop_program,
        flow,
        fold,
        mo,
        pair,
        parse_output,
        predict,
        prose,
        remember,
        standin,
        to_input,
        to_tools,
        today,
        trial,
        yours,
    )


@app.cell(hide_code=True)
def _(prose):
    prose("""
    # The item the parser drops

    One response goes through two parsers. Only one of them can finish the run.

    We ask for 40 bolts to be ordered. The response holds three items: `reasoning`, a `program`, and the program's
    first `function_call`, whose `caller` names the program. A *parser* turns these into your SDK's own objects, and
    the next request is built from whatever it kept.

    *Today's parser* is our rendering of the one in openhands-sdk 1.58.2. It serves direct calls well.
    """)


@app.cell
def _(compare, standin, trial):
    working = trial("order")  # a whole run on the stand-in
    examples = {
        "A program starts": compare(working.outputs[0]),
        "It asks again": compare(working.outputs[1]),
        "It ends": compare(working.outputs[2]),
        "Two calls at once": compare(trial(standin.lowest(2)).outputs[0]),
        "No program": compare(trial("order", callers=None).outputs[0]),
    }
    return examples, working


@app.cell(hide_code=True)
def _(Guess, examples, predict):
    _reasoning, _program, _call = examples["A program starts"].sides[0].fates
    predict(
        "survivors",
        "Which of these get through today's parser into the next request?",
        [
            Guess("The `reasoning`", bool(_reasoning.back), "It has a branch for that."),
            Guess("The `program`", bool(_program.back), "No branch matches, so it is skipped."),
            Guess("The `function_call`", bool(_call.back), "So your tool runs, and all looks well."),
            Guess(
                "The call's `caller`",
                "caller" not in _call.lost,
                "The call is rebuilt from four fields, and this is not one.",
            ),
        ],
        several=True,
    )


@app.cell(hide_code=True)
def _(prose):
    prose("""
    ## Step it through both parsers

    Watch the orange line, which is the `caller` link. Below the diagram are the line of code that handles each
    item, and the request that results: − marks what today's parser loses, and + the same thing kept.
    """)


@app.cell(hide_code=True)
def _(Choice, Explorable, Steps, examples, flow):
    stepper = Explorable(
        "flow",
        {
            "example": Choice("Response, made by the stand-in", list(examples)),
            "step": Steps("Step", range(max(map(flow.steps_in, examples.values())) + 1)),
        },
        lambda example, step: flow.stepped(examples[example], step),
        poster={"step": flow.steps_in(examples["A program starts"])},
    )
    knobs = stepper.ui()
    return knobs, stepper


@app.cell(hide_code=True)
def _(knobs, stepper):
    stepper.view(knobs)


@app.cell(hide_code=True)
def _(prose):
    prose("""
    The fixed parser is not better because it knows `program`. It is better because a type or a field that it does
    *not* know goes back as well.
    """)


@app.cell(hide_code=True)
def _(flow, fold):
    fold("The fixed parser, whole", flow.parser_source())


@app.cell
def _(NotebookOnly, parse_output, to_input, today, working):
    # Add an item of a type that you make up, and see which parser keeps it.
    response = [*working.outputs[0]]
    NotebookOnly(
        {
            "today": [item["type"] for item in today.to_input(today.parse_output(response))],
            "fixed": [item["type"] for item in to_input(parse_output(response))],
        }
    )


@app.cell(hide_code=True)
def _(NotebookOnly, mo, prose):
    upload = mo.ui.file(label="Upload a response", max_size=50_000_000)
    pasted = mo.ui.text_area(placeholder="…or paste a response, or its output list", full_width=True)
    NotebookOnly([prose("## Try your own response"), upload, pasted])
    return pasted, upload


@app.cell(hide_code=True)
def _(Explorable, Figure, Steps, flow, pasted, upload, yours):
    own = None
    if pasted.value.strip():
        own = yours.compared("the pasted text", pasted.value.encode())
    elif upload.value:
        own = yours.compared(upload.name(), upload.contents())
    own_stepper = own_knobs = None
    if own and not isinstance(own, Figure):
        _last = max(flow.steps_in(own), 1)
        own_stepper = Explorable(
            "own", {"step": Steps("Step", range(_last + 1), _last)}, lambda step: flow.stepped(own, step)
        )
        own_knobs = own_stepper.ui()
    return own, own_knobs, own_stepper


@app.cell(hide_code=True)
def _(NotebookOnly, own, own_knobs, own_stepper):
    NotebookOnly(own_stepper.view(own_knobs) if own_stepper else own or "")


@app.cell(hide_code=True)
def _(prose):
    prose("""
    ## What the API does next

    You might expect a 400. But in real traffic, a request that had lost its `program` was accepted. The model wrote
    a new program, and that asked for the same call again. [[program-dropped]]

    Today's loop loses every `caller` too. Nobody has recorded that case, so the stand-in treats it the same way.
    [[program-and-caller-dropped]] (We put the PTC tools into its request by hand, or it would never get a program.)
    """)


@app.cell
def _(
    Choice,
    Explorable,
    drop_program,
    pair,
    standin,
    to_tools,
    today,
    trial,
    working,
):
    _ptc_tools = to_tools(standin.Warehouse().tools("place_order", "get_stock"))
    broken = {
        "Only the program is dropped": trial("order", drop_program),
        "Today's loop": trial("order", parser=today, extra_body={"tools": _ptc_tools}),
    }
    runs = Explorable(
        "runs",
        {"fault": Choice("The fault", list(broken))},
        lambda fault: {
            "status": f"{fault}. {broken[fault].verdict} Every response is a 200.",
            "runs": pair(broken[fault].diagram(fault), working.diagram("The fixed loop")),
        },
    )
    fault_knobs = runs.ui()
    return fault_knobs, runs


@app.cell(hide_code=True)
def _(fault_knobs, runs):
    runs.view(fault_knobs)


@app.cell(hide_code=True)
def _(remember):
    remember("Send back every item, known or not. A lost `program` is not an error. It is a restart.")


if __name__ == "__main__":
    app.run()
