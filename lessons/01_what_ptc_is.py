import marimo

__generated_with = "0.26.1"
app = marimo.App(width="medium", app_title="What PTC is")


@app.cell(hide_code=True)
def _():
    from ptc_lab import standin
    from ptc_lab.teach import Choice, Explorable, Guess, Steps, code, costs, predict, prose, remember, style

    style()
    return (
        Choice,
        Explorable,
        Guess,
        Steps,
        code,
        costs,
        predict,
        prose,
        remember,
        standin,
    )


@app.cell(hide_code=True)
def _(prose):
    prose("""
    # What PTC is

    The model writes a program, so that it need not read every tool result itself.

    In ordinary tool calling, the model asks for a call, you run it, and the model reads the result. These are
    *direct calls*. Ask which two of six parts have the least stock, and it reads six records to keep two numbers.

    With Programmatic Tool Calling (PTC) it writes JavaScript instead. The program runs on OpenAI's side and calls
    the same tools, which you still run. The model reads only the `program_output`: what the program passes to
    `text()`. [[documented]]
    """)


@app.cell
def _(code, standin):
    code(standin.lowest(6).program, "js", title="The program for that question")


@app.cell(hide_code=True)
def _(Guess, costs, predict):
    _direct, _program = costs.race(calls=2, words=0)
    _saving = 1 - _program.tokens / _direct.tokens
    predict(
        "two-calls",
        "With only two parts to look up, which way does the model read fewer tokens?",
        [
            Guess(
                "With a program",
                _saving > 0.1,
                "It skips two small results, but must read its own code and more tool definition.",
            ),
            Guess(
                "With direct calls",
                _saving < -0.1,
                f"About {_direct.tokens} against {_program.tokens}. A program has a fixed cost.",
            ),
            Guess(
                "About the same",
                abs(_saving) <= 0.1,
                "A program has a fixed cost, and two small results do not repay it.",
            ),
        ],
    )


@app.cell(hide_code=True)
def _(prose):
    prose("""
    ## Find where the program stops winning

    Each setting is a pair of real runs on our *stand-in*, a local imitation of the API with a scripted model. A
    *model turn* is a response that the model had to think for.
    """)


@app.cell(hide_code=True)
def _(Choice, Explorable, Steps, costs):
    CALLS = [1, 2, 4, 8, 16, 32]

    def _render(calls, words, pace):
        races = {count: costs.race(count, words, one_by_one=pace == "one by one") for count in CALLS}
        direct, program = races[calls]
        winner = "Direct calls win" if direct.tokens < program.tokens else "The program wins"
        return {
            "status": f"{winner}: about {direct.tokens:,} tokens with direct calls, {program.tokens:,} with a program.",
            "scores": costs.scoreboard(races[calls]),
            "chart": costs.chart(races, calls),
        }

    cost = Explorable(
        "cost",
        {
            "calls": Steps("Calls", CALLS, start=16, buttons=False),
            "words": Steps("Words of notes in each result", [0, 20, 100, 400], start=0, buttons=False),
            "pace": Choice("The calls go", ["all at once", "one by one"]),
        },
        _render,
        poster={"words": 20},
    )
    knobs = cost.ui()
    return cost, knobs


@app.cell(hide_code=True)
def _(cost, knobs):
    cost.view(knobs)


@app.cell(hide_code=True)
def _(prose):
    prose("""
    Try *one by one*. Direct calls now cost a model turn each, and every turn rereads all the results before it. The
    program still costs two turns, but it saves no HTTP requests: each `await` is a round trip to you. [[reported]]

    These tokens are estimates. They leave out reasoning, caching and whatever OpenAI adds to the prompt, so the
    real lines will cross somewhere else. One small live benchmark found PTC cheaper at 30 calls, but dearer at 9,
    and dearer on work that had to adapt as it went. [[reported]]

    ## What you give up

    The model no longer looks at each result. If one record's notes said "recalled, do not count", a model might
    notice. The program sorts by `units` and moves on. Keep direct calls for single lookups, for steps that need
    judgement, and for writes that need approval. [[documented]]
    """)


@app.cell(hide_code=True)
def _(remember):
    remember("A program trades the model's judgement of each result for not having to read it.")


if __name__ == "__main__":
    app.run()
