import marimo

__generated_with = "0.26.1"
app = marimo.App(width="medium", app_title="Check your own stack")


@app.cell(hide_code=True)
def _():
    import marimo as mo

    from ptc_lab.standin import MODEL
    from ptc_lab.teach import Guess, NotebookOnly, navigation, predict, prose, remember, style, yours
    from ptc_lab.teach.experiments import drop_program, trial
    from ptc_lab.teach.watch import watch

    style()
    return (
        Guess,
        MODEL,
        NotebookOnly,
        drop_program,
        mo,
        navigation,
        predict,
        prose,
        remember,
        trial,
        watch,
        yours,
    )


@app.cell(hide_code=True)
def _(navigation):
    navigation(__file__)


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


@app.cell(hide_code=True)
def _(Guess, drop_program, predict, trial):
    _first = trial("order", drop_program).findings[0]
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

    This agent has a sound loop, and a session store that strips one field from each item. The checker compares what
    the API sent with what came back. It leads with the first loss, and folds the consequences under it.
    """)


@app.cell
def _(MODEL):
    from ptc_lab import run

    def stored(item):
        # Try "caller", "fingerprint" or "status" in place of "id".
        return {key: value for key, value in item.items() if key != "id"}

    def agent(client, question, tools):
        return run(
            client,
            model=MODEL,
            input=question,
            tools=tools,
            before_request=lambda body: body | {"input": [*map(stored, body["input"])]},
        )

    return (agent,)


@app.cell(hide_code=True)
def _(agent, watch):
    watch(lambda bench: agent(bench.client, bench.question, bench.warehouse.tools())).report()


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
    from ptc_lab.teach.live import Live

    live = Live()
    model = mo.ui.text("gpt-5.6-sol", label="Model")
    go_live = mo.ui.button(value=0, on_click=lambda n: n + 1, label="Run on the live API (costs money)", kind="warn")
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
    return go_live, live, model


@app.cell(hide_code=True)
def _(NotebookOnly, go_live, live, model):
    NotebookOnly(live.show(model.value, go_live.value))


@app.cell(hide_code=True)
def _(remember):
    remember("Judge your agent by its second request, not by its final answer.")


@app.cell(hide_code=True)
def _(navigation):
    navigation(__file__)


if __name__ == "__main__":
    app.run()
