import marimo

__generated_with = "0.26.1"
app = marimo.App(width="medium", app_title="Check your own stack")


@app.cell(hide_code=True)
def _():
    import marimo as mo

    from ptc_lab.report import sequence_diagram
    from ptc_lab.standin import MODEL
    from ptc_lab.teach import Edit, Guess, NotebookOnly, navigation, predict, prose, remember, style, suggest
    from ptc_lab.teach.figures import conformance_cases, framework_table, user_files
    from ptc_lab.teach.figures.loop_parts import answer
    from ptc_lab.teach.figures.live_button import LiveButton
    from ptc_lab.teach.experiments import drop_caller, drop_program, trial

    style()
    return (
        Edit,
        Guess,
        LiveButton,
        MODEL,
        NotebookOnly,
        answer,
        conformance_cases,
        drop_caller,
        drop_program,
        framework_table,
        mo,
        navigation,
        predict,
        prose,
        remember,
        sequence_diagram,
        suggest,
        trial,
        user_files,
    )


@app.cell(hide_code=True)
def _(navigation):
    navigation(__file__)


@app.cell(hide_code=True)
def _(prose):
    prose("""
    # Check your own stack

    One command runs your agent, in any language, and tells you what it lost.

    ```sh
    ptc-lab test --call 'get_stock({"sku": "bolt"})' -- python my_agent.py
    ```

    The command starts the stand-in, and points your agent at it with a dummy key. The stand-in then sends programs that
    make the call that you named. Your tool really runs, so name one that is harmless.

    ## Five cases

    A loop can pass the simplest case and still be wrong, so the test has five. Here it runs on a function. This loop
    uses lesson 3's `answer` and keeps every item, but it fails one case: the one in which the final message comes a
    response later than the `program_output`.
    """)


@app.cell
def tested_loop(MODEL, answer):
    def agent(client, tools):
        history = [{"role": "user", "content": "How many bolts are left?"}]
        for _ in range(10):
            response = client.responses.create(model=MODEL, input=history, tools=tools, store=False)
            output = response.to_dict()["output"]
            history += output
            calls = [item for item in output if item["type"] == "function_call"]
            for call in calls:
                history.append(answer(call, {"units": 12}))
            if not calls:
                return response.output_text

    return (agent,)


@app.cell(hide_code=True)
def _(Edit, suggest):
    suggest(
        Edit("Stop only at a message", "if not calls:", "if response.output_text and not calls:"),
    )


@app.cell(hide_code=True)
def _(agent, conformance_cases):
    # The lambda delays the lookup of `agent`, so that renaming it gives a note and not a traceback.
    conformance_cases.check_agent(lambda client, tools: agent(client, tools))


@app.cell(hide_code=True)
def _(Guess, drop_program, predict, trial):
    _first_finding = trial("order", drop_program).findings[0]
    predict(
        "first-loss",
        "An agent orders twice. Where does the first mistake show in its traffic?",
        [
            Guess(
                "In response 1, which asks for the order",
                _first_finding.request == 1,
                "That order was wanted. So far nothing is wrong.",
            ),
            Guess(
                "In request 2, which answers it",
                _first_finding.request == 2,
                "It lacks the `program`. Everything else follows from that.",
            ),
            Guess(
                "In request 3, after the second order",
                _first_finding.request == 3,
                "By then the damage is done. The cause is earlier.",
            ),
        ],
    )


@app.cell(hide_code=True)
def _(prose):
    prose("""
    ## Read a diagnosis

    You can also examine a run that has already happened. First record it, with this HTTP client. It saves the bodies of
    requests and responses, and no headers:

    ```python
    client = OpenAI(http_client=ptc_lab.recording("run.jsonl"))
    ```

    Then run `ptc-lab check run.jsonl`. It compares what the API sent with what your agent sent back. It also reads HAR
    files, and the "cassettes" that test libraries such as VCR record.

    The report includes any request that failed for another reason, such as a wrong key. [[request-failed]] It also
    names any part of the recording that is damaged, such as a stream that was cut off. [[record-damaged]]

    Here is the report on the agent that ordered twice. It starts with the first loss.
    """)


@app.cell(hide_code=True)
def _(drop_program, sequence_diagram, trial):
    _run = trial("order", drop_program, max_turns=2)
    sequence_diagram.findings_with_diagram(_run.transcript, _run.findings, "The run")


@app.cell(hide_code=True)
def _(prose):
    prose("## Check your own")


@app.cell(hide_code=True)
def _(NotebookOnly, drop_caller, drop_program, mo, prose, trial, user_files):
    def _draw_site_form():
        sample_run = trial("dependent", drop_program, drop_caller, max_turns=2)
        return user_files.draw_check_form(sample_run.transcript)

    upload = mo.ui.file(label="Upload a transcript, cassette or HAR", multiple=True, max_size=100_000_000)
    NotebookOnly([prose("The file stays on this computer."), upload], on_site=_draw_site_form)
    return (upload,)


@app.cell(hide_code=True)
def _(NotebookOnly, upload, user_files):
    _report = ""
    if upload.value:
        _files = [(file.name, file.contents) for file in upload.value]
        _report = user_files.check_uploads(_files)
    NotebookOnly(_report)


@app.cell(hide_code=True)
def _(prose):
    prose("""
    ## How the frameworks do

    We ran each framework through `ptc-lab test` twice. First we only turned PTC on, in whatever way the framework
    allows. Then we added the repair, which [the next lesson](mend-your-stack.html) explains.

    The details name the first loss of each run. A refusal may have a later cause: some frameworks report a denied
    call as plain text, where the API needs JSON. [[output-not-json]]

    These results come from the stand-in. The real API also resumes a program that is sent back whole. [[documented]]
    Each failure has a grade of its own. If you have a key, `ptc-lab probe` tries our assumptions on the real API.
    """)


@app.cell(hide_code=True)
def _(framework_table):
    framework_table.draw_table()


@app.cell(hide_code=True)
def _(LiveButton, NotebookOnly, mo, prose):
    live_state = LiveButton()
    model_field = mo.ui.text("gpt-5.6-sol", label="Model")
    run_button = mo.ui.button(
        value=0,
        on_click=lambda press_count: press_count + 1,
        label="Run on the live API (costs money)",
        kind="warn",
    )
    NotebookOnly(
        [
            prose("""
            ## Try the real thing

            **This costs money.** The button sends the order example to OpenAI with your `OPENAI_API_KEY`, for at
            most four model turns, and checks the traffic. Nothing is sent until you press it. No real bolts are
            ordered.
            """),
            model_field,
            run_button,
        ]
    )
    return live_state, model_field, run_button


@app.cell(hide_code=True)
def _(NotebookOnly, live_state, model_field, run_button):
    NotebookOnly(live_state.show(model_field.value, press_count=run_button.value))


@app.cell(hide_code=True)
def _(remember):
    remember("A wrong agent can still give the right answer. To find the bug, look at its second request.")


@app.cell(hide_code=True)
def _(navigation):
    navigation(__file__)


if __name__ == "__main__":
    app.run()
