import marimo

__generated_with = "0.26.1"
app = marimo.App(width="medium", app_title="The item the parser drops")


@app.cell(hide_code=True)
def _():
    import marimo as mo

    from ptc_lab import standin
    from ptc_lab.report import side_by_side
    from ptc_lab.report.comparison import compare_run
    from ptc_lab.standin import MODEL
    from ptc_lab.teach import (
        Choice,
        Explorable,
        Guess,
        NotebookOnly,
        Steps,
        fold,
        navigation,
        pair,
        predict,
        prose,
        remember,
        style,
    )
    from ptc_lab.teach.figures import framework_table, user_files
    from ptc_lab.teach.experiments import trial
    from ptc_lab.teach.watch import watch_loop

    style()
    return (
        Choice,
        Explorable,
        Guess,
        MODEL,
        NotebookOnly,
        Steps,
        compare_run,
        side_by_side,
        fold,
        framework_table,
        mo,
        navigation,
        pair,
        predict,
        prose,
        remember,
        standin,
        trial,
        watch_loop,
        user_files,
    )


@app.cell(hide_code=True)
def _(navigation):
    navigation(__file__)


@app.cell(hide_code=True)
def _(prose):
    prose("""
    # The item the parser drops

    One response goes through two parsers. Only one of them can finish the run.

    Your loop kept each item as it came. An SDK has a *parser*, which turns the items into its own objects, and it
    builds the next request from whatever that kept. *Today's parser* is our rendering of the one in openhands-sdk
    1.58.2. It serves direct calls well, and [its issue 4082][issue] describes the rest.

    [issue]: https://github.com/OpenHands/software-agent-sdk/issues/4082
    """)


@app.cell(hide_code=True)
def _(compare_run, standin, trial):
    working = trial("order")
    examples = {
        "A program starts": compare_run(working.transcript, 1),
        "It asks again": compare_run(working.transcript, 2),
        "It ends": compare_run(working.transcript, 3),
        "Two calls at once": compare_run(trial(standin.lowest(2)).transcript, 1),
        "No program": compare_run(trial("order", callers=None).transcript, 1),
    }
    return examples, working


@app.cell(hide_code=True)
def _(Guess, examples, predict):
    _reasoning, _program, _call = examples["A program starts"].sides[0].fates
    predict(
        "survivors",
        "The first response of the order goes through today's parser. Which of these reach the next request?",
        [
            Guess("The `reasoning`", bool(_reasoning.back), "It has a branch for that."),
            Guess("The `program`", bool(_program.back), "No branch matches, so it is skipped."),
            Guess("The `function_call`", bool(_call.back), "So your tool runs, and all looks well."),
            Guess(
                "The call's `caller`",
                "caller" not in _call.lost,
                "The call is rebuilt from a few fields, and this is not one.",
            ),
        ],
        several=True,
    )


@app.cell(hide_code=True)
def _(prose):
    prose("""
    ## Step it through both parsers

    Watch the orange line, which is the `caller` link. Below the diagram are the lines of code that run, and then
    the whole request that results: − marks what today's parser loses, and + the same thing kept.
    """)


@app.cell(hide_code=True)
def _(Choice, Explorable, Steps, examples, side_by_side):
    stepper = Explorable(
        "flow",
        {
            "example": Choice("Response, made by the stand-in", list(examples)),
            "step": Steps("Step", range(max(map(side_by_side.steps_in, examples.values())) + 1)),
        },
        lambda example, step: side_by_side.stepped(examples[example], step),
        poster={"step": side_by_side.steps_in(examples["A program starts"])},
        length=lambda example: side_by_side.steps_in(examples[example]) + 1,
    )
    knobs = stepper.ui()
    return knobs, stepper


@app.cell(hide_code=True)
def _(knobs, stepper):
    slider = stepper.slider(knobs)
    return (slider,)


@app.cell(hide_code=True)
def _(knobs, slider, stepper):
    stepper.view(knobs, slider)


@app.cell(hide_code=True)
def _(prose):
    prose("""
    The fixed parser is not better because it knows `program`. It is better because a type or a field that it does
    *not* know goes back as well.
    """)


@app.cell(hide_code=True)
def _(side_by_side, fold):
    fold("The fixed parser, whole", side_by_side.parser_source())


@app.cell(hide_code=True)
def _(prose):
    prose("""
    ## Put it in the loop

    Here is your loop again, with a parser in it. `call.result` writes the answer, and copies the `caller` if the
    parser kept one.
    """)


@app.cell
def _(MODEL):
    import ptc_lab

    parser = ptc_lab.today  # Try ptc_lab itself, which is the fixed parser.

    def agent(client, question, tools, functions):
        history = [{"role": "user", "content": question}]
        for _ in range(3):
            response = client.responses.create(model=MODEL, input=history, tools=tools)
            items = parser.parse_output(response)
            calls = [item for item in items if item.type == "function_call"]
            for call in calls:
                value = functions[call.name](**call.parsed_arguments)
                items.append(call.result(value))
            history += parser.to_input(items)
            if response.output_text and not calls:
                return response.output_text

    return (agent,)


@app.cell(hide_code=True)
def _(agent, pair, watch_loop, working):
    pair(watch_loop(lambda: agent).diagram("The loop above"), working.diagram("A loop that keeps every item"))


@app.cell(hide_code=True)
def _(prose):
    prose("""
    You might expect a 400 for a lost `program`. But in real traffic such a request was accepted. The model wrote a
    new program, and that asked for the same call again. [[program-dropped]] Today's parser loses every `caller`
    too. Nobody has recorded that case, so the stand-in treats it the same way. [[program-and-caller-dropped]]

    ## Whose parser?

    OpenHands is not alone. We gave each of these frameworks a first response from the stand-in, and kept what it
    really sent next.
    """)


@app.cell(hide_code=True)
def _(Choice, Explorable, side_by_side, framework_table):
    _sent = framework_table.comparisons()
    whose = Explorable(
        "whose",
        {"framework": Choice("Framework", list(_sent), start="pydantic-ai")},
        lambda framework: side_by_side.whole(_sent[framework]),
    )
    whose_knobs = whose.ui()
    return whose, whose_knobs


@app.cell(hide_code=True)
def _(whose, whose_knobs):
    whose.view(whose_knobs)


@app.cell(hide_code=True)
def _(prose):
    prose("## Try your own response")


@app.cell(hide_code=True)
def _(mo):
    latest, set_latest = mo.state(None)
    return latest, set_latest


@app.cell(hide_code=True)
def _(NotebookOnly, mo, set_latest, standin, trial, user_files):
    upload = mo.ui.file(
        label="Upload a response",
        max_size=50_000_000,
        on_change=lambda files: set_latest((files[0].name, files[0].contents) if files else None),
    )
    pasted = mo.ui.text_area(
        placeholder="…or paste a response, or its output list",
        full_width=True,
        on_change=lambda text: set_latest(("the pasted text", text.encode()) if text.strip() else None),
    )
    NotebookOnly([upload, pasted], lambda: user_files.compare_in_page(trial(standin.lowest(3)).outputs[0]))


@app.cell(hide_code=True)
def _(Explorable, latest, user_files):
    own = user_files.compared(*latest()) if latest() else ""
    own_knobs = own.ui() if isinstance(own, Explorable) else None
    return own, own_knobs


@app.cell(hide_code=True)
def _(Explorable, NotebookOnly, own, own_knobs):
    NotebookOnly(own.view(own_knobs) if isinstance(own, Explorable) else own)


@app.cell(hide_code=True)
def _(remember):
    remember("Send back every item, known or not. A lost `program` is not an error. It is a restart.")


@app.cell(hide_code=True)
def _(navigation):
    navigation(__file__)


if __name__ == "__main__":
    app.run()
