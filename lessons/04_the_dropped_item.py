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
        Edit,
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
        suggest,
    )
    from ptc_lab.teach.figures import framework_table, user_files
    from ptc_lab.teach.experiments import trial
    from ptc_lab.teach.watch import watch_loop

    style()
    return (
        Choice,
        Edit,
        Explorable,
        Guess,
        MODEL,
        NotebookOnly,
        Steps,
        compare_run,
        fold,
        framework_table,
        mo,
        navigation,
        pair,
        predict,
        prose,
        remember,
        side_by_side,
        standin,
        suggest,
        trial,
        user_files,
        watch_loop,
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
    working_run = trial("order")
    examples = {
        "A program starts": compare_run(working_run.transcript, 1),
        "It asks again": compare_run(working_run.transcript, 2),
        "It ends": compare_run(working_run.transcript, 3),
        "Two calls at once": compare_run(trial(standin.lowest(2)).transcript, 1),
        "No program": compare_run(trial("order", callers=None).transcript, 1),
    }
    return examples, working_run


@app.cell(hide_code=True)
def _(Guess, examples, predict):
    _todays_parser = examples["A program starts"].sides[0]
    _reasoning, _program, _call = _todays_parser.response_items
    predict(
        "survivors",
        "The first response of the order goes through today's parser. Which of these reach the next request?",
        [
            Guess("The `reasoning`", bool(_reasoning.sent_back), "It has a branch for that."),
            Guess("The `program`", bool(_program.sent_back), "No branch matches, so it is skipped."),
            Guess("The `function_call`", bool(_call.sent_back), "So your tool runs, and all looks well."),
            Guess(
                "The call's `caller`",
                "caller" not in _call.lost_fields,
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
    the request as it grows: − marks what today's parser loses, and + the same thing kept.
    """)


@app.cell(hide_code=True)
def _(Choice, Explorable, Steps, examples, side_by_side):
    last_steps = {name: side_by_side.last_step(comparison) for name, comparison in examples.items()}
    parsers_figure = Explorable(
        "flow",
        {
            "example": Choice("Response, made by the stand-in", list(examples)),
            "step": Steps("Step", range(max(last_steps.values()) + 1)),
        },
        lambda example, step: side_by_side.panes_at_step(examples[example], step),
        poster={"step": last_steps["A program starts"]},
        length=lambda example: last_steps[example] + 1,
    )
    parsers_controls = parsers_figure.ui()
    return parsers_controls, parsers_figure


@app.cell(hide_code=True)
def _(parsers_controls, parsers_figure):
    step_slider = parsers_figure.slider(parsers_controls)
    return (step_slider,)


@app.cell(hide_code=True)
def _(parsers_controls, parsers_figure, step_slider):
    parsers_figure.view(parsers_controls, step_slider)


@app.cell(hide_code=True)
def _(prose):
    prose("""
    The fixed parser is not better because it knows `program`. It is better because a type or a field that it does
    *not* know goes back as well.
    """)


@app.cell(hide_code=True)
def _(fold, side_by_side):
    fold("The fixed parser, whole", side_by_side.parser_source())


@app.cell(hide_code=True)
def _(prose):
    prose("""
    ## Put it in the loop

    Here is your loop again, with a parser in it. `call.result` writes the answer, and copies the `caller` if the
    parser kept one.
    """)


@app.cell
def loop_with_parser(MODEL):
    import ptc_lab

    parser = ptc_lab.today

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
def _(Edit, suggest):
    suggest(
        Edit("Use the fixed parser", "parser = ptc_lab.today", "parser = ptc_lab"),
    )


@app.cell(hide_code=True)
def _(agent, pair, watch_loop, working_run):
    _agent_run = watch_loop(lambda: agent)
    pair(_agent_run.diagram("The loop above"), working_run.diagram("A loop that keeps every item"))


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
def _(Choice, Explorable, framework_table, side_by_side):
    _comparisons = framework_table.compare_frameworks()
    framework_figure = Explorable(
        "whose",
        {"framework": Choice("Framework", list(_comparisons), start="pydantic-ai")},
        lambda framework: side_by_side.panes_without_steps(_comparisons[framework]),
    )
    framework_controls = framework_figure.ui()
    return framework_controls, framework_figure


@app.cell(hide_code=True)
def _(framework_controls, framework_figure):
    framework_figure.view(framework_controls)


@app.cell(hide_code=True)
def _(prose):
    prose("## Try your own response")


@app.cell(hide_code=True)
def _(mo):
    # The name and the content of what the reader last uploaded or pasted.
    get_user_file, set_user_file = mo.state(None)
    return get_user_file, set_user_file


@app.cell(hide_code=True)
def _(NotebookOnly, mo, set_user_file, standin, trial, user_files):
    def _on_upload(files):
        if files:
            set_user_file((files[0].name, files[0].contents))
        else:
            set_user_file(None)

    def _on_paste(text):
        if text.strip():
            set_user_file(("the pasted text", text.encode()))
        else:
            set_user_file(None)

    def _draw_site_form():
        sample_run = trial(standin.lowest(3))
        return user_files.draw_compare_form(sample_run.outputs[0])

    upload = mo.ui.file(label="Upload a response", max_size=50_000_000, on_change=_on_upload)
    paste_box = mo.ui.text_area(
        placeholder="…or paste a response, or its output list",
        full_width=True,
        debounce=300,  # In milliseconds. By default, marimo waits until the box loses the focus.
        on_change=_on_paste,
    )
    NotebookOnly([upload, paste_box], on_site=_draw_site_form)


@app.cell(hide_code=True)
def _(Explorable, get_user_file, user_files):
    user_figure = ""
    user_controls = None
    if get_user_file():
        _name, _content = get_user_file()
        user_figure = user_files.compare_upload(_name, _content)
    if isinstance(user_figure, Explorable):  # Otherwise it is empty, or a note on why the file cannot be read.
        user_controls = user_figure.ui()
    return user_controls, user_figure


@app.cell(hide_code=True)
def _(NotebookOnly, user_controls, user_figure):
    _output = user_figure
    if user_controls is not None:
        _output = user_figure.view(user_controls)
    NotebookOnly(_output)


@app.cell(hide_code=True)
def _(remember):
    remember("Send back every item, known or not. A lost `program` is not an error. It is a restart.")


@app.cell(hide_code=True)
def _(navigation):
    navigation(__file__)


if __name__ == "__main__":
    app.run()
