import marimo

__generated_with = "0.26.1"
app = marimo.App(width="medium", app_title="What PTC is")


@app.cell(hide_code=True)
def _():
    from ptc_lab import standin
    from ptc_lab.standin import MODEL
    from ptc_lab.teach import (
        Choice,
        Edit,
        Explorable,
        Guess,
        Steps,
        code,
        navigation,
        predict,
        prose,
        remember,
        style,
        suggest,
    )
    from ptc_lab.teach.figures import costs

    style()
    return (
        Choice,
        Edit,
        Explorable,
        Guess,
        MODEL,
        Steps,
        code,
        costs,
        navigation,
        predict,
        prose,
        remember,
        standin,
        suggest,
    )


@app.cell(hide_code=True)
def _(navigation):
    navigation(__file__)


@app.cell(hide_code=True)
def _(prose):
    prose("""
    # What PTC is

    The model writes a program that calls your tools, so that it does not have to read every result itself.
    """)


@app.cell(hide_code=True)
def _(costs):
    costs.draw_overview(costs.compare_costs(call_count=6, note_words=0))


@app.cell(hide_code=True)
def _(prose):
    prose("""
    Suppose that you ask which two of six parts have the least stock. Normally the model makes *direct calls*: it calls
    your tool six times, and reads all six results.

    With Programmatic Tool Calling (PTC), it writes JavaScript instead. The program runs on OpenAI's side. It calls the
    same tool, and you still run that tool. But the model reads only what the program passes to `text()`. That arrives
    as the `program_output`. [[documented]]
    """)


@app.cell(hide_code=True)
def _(code, standin):
    code(standin.lowest(6).program, "js", title="The program for that question")


@app.cell(hide_code=True)
def _(Guess, costs, predict):
    _tokens = costs.compare_costs(call_count=2, note_words=0).tokens
    _saving = 1 - _tokens.program / _tokens.direct
    _numbers = (
        f"The model reads about {_tokens.direct} tokens with direct calls, and {_tokens.program} with a program. "
        f"To see this in the figure below, choose 2 calls, 0 words of notes, and “{costs.ALL_AT_ONCE}”."
    )
    predict(
        "two-calls",
        "Now there are only two parts. Both are looked up at once, and each result is one short line. "
        "When does the model read fewer tokens?",
        [
            Guess(
                "With a program",
                _saving > 0.1,
                f"The model skips two results, but reads its own code and a longer tool definition. {_numbers}",
            ),
            Guess(
                "With direct calls",
                _saving < -0.1,
                f"A program has a fixed cost. {_numbers}",
            ),
            Guess(
                "About the same",
                abs(_saving) <= 0.1,
                f"Two small results do not repay a program's fixed cost. {_numbers}",
            ),
        ],
    )


@app.cell(hide_code=True)
def _(prose):
    prose("""
    ## Find where the program stops winning

    The figure runs the same task twice, with direct calls and with a program. Both runs use our *stand-in*, a local
    imitation of the API. A *model turn* is a response that the model had to think for.
    """)


@app.cell(hide_code=True)
def _(Choice, Explorable, Steps, ask, costs):
    cost_figure = Explorable(
        "cost",
        {
            "calls": Steps("Calls", costs.CALL_COUNTS, start=16, buttons=False),
            "words": Steps("Words of notes in each result", [0, 20, 100, 400], start=20, buttons=False),
            "pace": Choice("The calls go", [costs.ALL_AT_ONCE, costs.ONE_BY_ONE]),
        },
        # The lambda delays the lookup of `ask`, so that renaming it gives a note and not a traceback.
        costs.create_renderer(lambda *arguments: ask(*arguments)),
    )
    cost_controls = cost_figure.ui()
    return cost_controls, cost_figure


@app.cell(hide_code=True)
def _(cost_controls, cost_figure):
    cost_figure.view(cost_controls)


@app.cell(hide_code=True)
def _(prose):
    prose("""
    Choose *one by one*. Each direct call now costs a model turn, and in every turn the model reads all the earlier
    results again. The program still costs only two model turns. It saves no HTTP requests, though: each `await` is a
    round trip to you. [[recorded vercel/ai at ed857f50]]

    These token counts are estimates. They leave out reasoning, caching and whatever OpenAI adds to the prompt, which is
    about 700 tokens for PTC. [[reported ksmin23/direct-vs-programmatic-tool-calling at a7e133b5]] So on the real API, a
    program needs more calls to win. [Lesson 10](is-ptc-worth-it.html) has real measurements.

    ## The code behind the chart

    The figure calls `ask` with `callers` set to `["direct"]`, and again with `["programmatic"]`. `client` is a real
    `openai` client that points at the stand-in. `run` is our ready-made agent loop. You will write your own in lesson
    3.

    **You can edit this code.** To run it, press Ctrl+Enter (⌘+Enter on a Mac) or the cell's run button. The chart above
    is then drawn again.
    """)


@app.cell
def stock_agent(MODEL):
    from pydantic import BaseModel

    from ptc_lab import run, tool

    SHELF = {"bolt": 12, "hinge": 4}

    class Stock(BaseModel):
        sku: str
        units: int
        notes: str

    def ask(client, question, callers, notes):
        @tool(allowed_callers=callers)
        def get_stock(sku: str) -> Stock:
            """Units of a part on the shelf."""
            return Stock(sku=sku, units=SHELF.get(sku, 100), notes=notes)

        return run(client, model=MODEL, input=question, tools=[get_stock], max_turns=40)

    return (ask,)


@app.cell(hide_code=True)
def _(Edit, suggest):
    suggest(
        Edit("Leave the notes out of each result", "notes=notes", 'notes=""'),
    )


@app.cell(hide_code=True)
def _(prose):
    prose("""
    ## What you give up

    The model no longer looks at each result. Suppose that one record's notes said "recalled, do not count". The model
    might notice that, but the program only sorts by `units`. So keep direct calls for a single lookup, for steps that
    need judgement, and for changes that need approval. [[documented]]
    """)


@app.cell(hide_code=True)
def _(remember):
    remember("A program saves the model from reading each result. So the model cannot judge each result either.")


@app.cell(hide_code=True)
def _(navigation):
    navigation(__file__)


if __name__ == "__main__":
    app.run()
