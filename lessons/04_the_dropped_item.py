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
    from ptc_lab.teach.figures.loop_parts import answer, run_tool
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
        answer,
        compare_run,
        fold,
        framework_table,
        mo,
        navigation,
        pair,
        predict,
        prose,
        remember,
        run_tool,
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

    Your loop kept each item as it came. An agent SDK has a *parser* instead. That turns the items into the SDK's own
    objects, and the next request is built from those objects. Whatever the parser skips is lost.

    Our example is OpenHands, an open-source agent SDK. *OpenHands' parser* is our imitation of the one in
    openhands-sdk 1.58.2. It works well for direct calls, and [its issue 4082][issue] describes what it does to
    programs.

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
        "Lesson 3's first response goes through OpenHands' parser. Which of these reach the next request?",
        [
            Guess("The `reasoning`", bool(_reasoning.sent_back), "The parser knows this type."),
            Guess(
                "The `program`", bool(_program.sent_back), "The parser does not know this type, so it skips the item."
            ),
            Guess(
                "The `function_call`",
                bool(_call.sent_back),
                "The parser knows this type. So your tool runs, and all looks well.",
            ),
            Guess(
                "The call's `caller`",
                "caller" not in _call.lost_fields,
                "The call is rebuilt from a few fields, and this is not one of them.",
            ),
        ],
        several=True,
    )


@app.cell(hide_code=True)
def _(prose):
    prose("""
    ## Step it through both parsers

    Watch the orange line, which is the `caller` link. Below the diagram are the lines of code that run at each step.
    Below those is the next request, as it grows. There, − marks what OpenHands' parser loses, and + marks the same
    thing where the fixed parser keeps it.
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
    It would not be enough to teach the parser about `program`, because the next new type would be lost in the same way.
    The fixed parser sends back every type and every field, also those that it does not know.
    """)


@app.cell(hide_code=True)
def _(fold, side_by_side):
    fold("The fixed parser, whole", side_by_side.parser_source())


@app.cell(hide_code=True)
def _(fold, prose):
    fold(
        "What else a parser can lose",
        prose("""
        ### Other losses

        - **The `reasoning` before a program or a call.** The API refuses the program without it.
          [[reasoning-dropped]] It also refuses `reasoning` if all the items after it are lost. [[reasoning-stranded]]
        - **The order.** Some parsers group items by their type. [[reordered]]
        - **A call's `namespace`**, which says which group of tools it belongs to. [[namespace-dropped]]
        - **Small fields**, such as the `phase` that marks a message as the final one. [[detail-lost]]
        """),
    )


@app.cell(hide_code=True)
def _(prose):
    prose("""
    ## Put it in the loop

    Here is lesson 3's loop again, with the same `run_tool` and `answer`. One thing is new: the response goes through a
    parser. `parse_output` makes objects of the items, and `to_input` turns those back into dicts.
    """)


@app.cell
def loop_with_parser(MODEL, answer, run_tool):
    import ptc_lab

    # ptc_lab.today is OpenHands' parser. ptc_lab itself is the fixed one.
    parser = ptc_lab.today

    def agent(client, question, tools, functions):
        history = [{"role": "user", "content": question}]
        for _ in range(3):
            response = client.responses.create(model=MODEL, input=history, tools=tools, store=False)
            output = parser.to_input(parser.parse_output(response))
            history += output
            calls = [item for item in output if item["type"] == "function_call"]
            for call in calls:
                history.append(answer(call, run_tool(call, functions)))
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
    You might expect a 400 for a lost `program`. But in real traffic, the API accepted such a request. The model wrote a
    new program, which made the same call again. [[program-dropped]] We call that a *restart*. It shows in the traffic
    as a new `program` that arrives before the last one has ended. [[started-over]]

    OpenHands' parser loses every `caller` too. We have no recording of that case. We assume that it
    also causes a restart. [[program-and-caller-dropped]]

    ## Whose parser?

    OpenHands is not alone. We gave each of these frameworks a first response from the stand-in, and recorded the
    request that it sent next.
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
    remember("Send back every item, known or not. If you lose the `program`, you get no error. The work starts over.")


@app.cell(hide_code=True)
def _(navigation):
    navigation(__file__)


if __name__ == "__main__":
    app.run()
