import marimo

__generated_with = "0.26.1"
app = marimo.App(width="medium", app_title="Check your own stack")


@app.cell(hide_code=True)
def _():
    import marimo as mo

    from ptc_lab import check
    from ptc_lab.teach import Choice, Explorable, Guess, NotebookOnly, predict, prose, remember, style, yours
    from ptc_lab.teach.experiments import drop_caller, drop_program, send_prose, trial

    style()
    return (
        Choice,
        Explorable,
        Guess,
        NotebookOnly,
        check,
        drop_caller,
        drop_program,
        mo,
        predict,
        prose,
        remember,
        send_prose,
        trial,
        yours,
    )


@app.cell(hide_code=True)
def _(prose):
    prose("""
    # Check your own stack

    One line records what your agent sends, and one command says what it lost.

    A right answer proves little: against canned replies, four frameworks that drop the program still give one. Look
    at the traffic instead. This client saves each request and response, without the headers:

    ```python
    client = OpenAI(http_client=ptc_lab.recording("run.jsonl"))
    ```

    Run your agent, then run `ptc-lab check run.jsonl`. It also reads vcrpy cassettes and HAR files. If your
    framework takes no HTTP client, point it at `ptc-lab serve --record run.jsonl` instead.
    """)


@app.cell
def _(drop_caller, drop_program, send_prose, trial):
    runs = {
        "Drops the program": trial("order", drop_program),
        "Forgets the caller": trial("order", drop_caller),
        "Answers in prose": trial("order", send_prose),
        "Does it right": trial("order"),
    }
    return (runs,)


@app.cell(hide_code=True)
def _(Guess, check, predict, runs):
    _first = check(runs["Drops the program"].transcript)[0]
    predict(
        "first-loss",
        "An agent orders twice. Where does the first mistake show in its traffic?",
        [
            Guess(
                "In response 1, which asks for the order",
                _first.request == 1,
                "That order was wanted. So far nothing is wrong.",
            ),
            Guess(
                "In request 2, which answers it",
                _first.request == 2,
                "It lacks the `program`. All the rest follows from that.",
            ),
            Guess(
                "In request 3, after the second order",
                _first.request == 3,
                "By then the damage is done. The cause is earlier.",
            ),
        ],
    )


@app.cell(hide_code=True)
def _(prose):
    prose("""
    ## Read a diagnosis

    The checker compares what the API sent with what came back. It leads with the first loss, and folds the
    consequences under it. Pick a client; each of these ran on the stand-in.
    """)


@app.cell(hide_code=True)
def _(Choice, Explorable, check, runs, yours):
    reading = Explorable(
        "reading",
        {"client": Choice("This client", list(runs))},
        lambda client: {
            "status": check(runs[client].transcript).summary(),
            "report": yours.report(runs[client].transcript, "The run"),
        },
    )
    knobs = reading.ui()
    return knobs, reading


@app.cell(hide_code=True)
def _(knobs, reading):
    reading.view(knobs)


@app.cell(hide_code=True)
def _(NotebookOnly, mo, prose):
    upload = mo.ui.file(label="Upload a transcript, cassette or HAR", multiple=True, max_size=100_000_000)
    NotebookOnly([prose("## Check your own\n\nThe file stays on this computer."), upload])
    return (upload,)


@app.cell(hide_code=True)
def _(NotebookOnly, upload, yours):
    NotebookOnly(yours.checked((file.name, file.contents) for file in upload.value) if upload.value else "")


@app.cell(hide_code=True)
def _(prose):
    prose("""
    ## How the frameworks do

    We ran each on the same order, plain and streamed, with PTC switched on by whatever means it offers. What it
    sent is measured. What became of the run is the stand-in's doing, so that carries a grade. Newer versions may
    differ: `python dev.py frameworks` measures again.
    """)


@app.cell(hide_code=True)
def _(yours):
    yours.framework_table()


@app.cell(hide_code=True)
def _(NotebookOnly, mo, prose):
    model = mo.ui.text("gpt-5.6-sol", label="Model")
    go_live = mo.ui.run_button(label="Run on the live API (costs money)", kind="warn")
    NotebookOnly(
        [
            prose("""
            ## Try the real thing

            **This costs money.** The button sends the order example to OpenAI with your `OPENAI_API_KEY`, for at
            most four model turns, and checks the traffic. Nothing is sent until you press it. No real bolts are
            ordered.
            """),
            model,
            go_live,
        ]
    )
    return go_live, model


@app.cell
def _(NotebookOnly, go_live, model, yours):
    NotebookOnly(yours.live(model.value) if go_live.value else "")


@app.cell(hide_code=True)
def _(remember):
    remember("Judge your agent by its second request, not by its final answer.")


if __name__ == "__main__":
    app.run()
