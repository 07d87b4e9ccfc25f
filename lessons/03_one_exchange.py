import marimo

__generated_with = "0.26.1"
app = marimo.App(width="medium", app_title="One exchange, annotated")


@app.cell(hide_code=True)
def _():
    from ptc_lab.teach import Explorable, Guess, Steps, anatomy, code, fold, playground, predict, prose, remember, style
    from ptc_lab.teach.experiments import trial

    style()
    return (
        Explorable,
        Guess,
        Steps,
        anatomy,
        code,
        fold,
        playground,
        predict,
        prose,
        remember,
        trial,
    )


@app.cell(hide_code=True)
def _(prose):
    prose("""
    # One exchange, annotated

    A program pauses at each call that it awaits, and one id is how the API finds it again.

    We ask, "How many bolts are we short of this week?" The model writes a program that awaits the demand, and then
    the stock. Only you can run those tools, so each call has to travel to you and back. The first response
    holds three *items*: the model's private `reasoning`, the `program`, and its first `function_call`.
    """)


@app.cell
def _(trial):
    run = trial("dependent")
    return (run,)


@app.cell(hide_code=True)
def _(Guess, predict, run):
    _second = [item["type"] for item in run.outputs[1]]
    predict(
        "second-response",
        "You have answered the first call. What is in the next response?",
        [
            Guess(
                "The `program` again, and its next call",
                _second == ["program", "function_call"],
                "The program is sent only once. From then on, you carry it.",
            ),
            Guess(
                "Fresh `reasoning`, and the next call",
                _second == ["reasoning", "function_call"],
                "The model is not consulted. Only the program moves.",
            ),
            Guess(
                "The next call, and nothing else",
                _second == ["function_call"],
                "Only its `caller` shows that a program is asking.",
            ),
        ],
    )


@app.cell(hide_code=True)
def _(prose):
    prose("""
    ## Follow the link

    The program has a `call_id`. Each of its calls carries that id as the `caller_id` inside its `caller`, and each
    of your outputs copies that `caller` untouched. [[documented]] Step through this run on the stand-in, which has
    the shape of real ones. [[recorded]]
    """)


@app.cell(hide_code=True)
def _(Explorable, Steps, anatomy, run):
    link = Explorable(
        "link",
        {"number": Steps("Response", range(1, len(run.transcript) + 1))},
        lambda number: anatomy.paused(run.transcript, number),
        poster={"number": 2},
    )
    knobs = link.ui()
    return knobs, link


@app.cell(hide_code=True)
def _(knobs, link):
    link.view(knobs)


@app.cell(hide_code=True)
def _(prose):
    prose("""
    ## Every field

    This run has `store: false`, so each request replays all the items so far, in order, the program's opaque
    `fingerprint` included. With `previous_response_id`, the new outputs alone would do. The `message` may also come
    a response after the `program_output`: with no call and no message, ask again. [[documented]]
    """)


@app.cell(hide_code=True)
def _(anatomy, run):
    anatomy.annotated(run.transcript)


@app.cell(hide_code=True)
def _(prose):
    prose("""
    ## Write the program yourself

    Calls that are awaited together arrive together, in one pause. [[reported]] You have `get_stock` and
    `get_demand`. What a failed program reports is our own choice. [[assumed]]
    """)


@app.cell
def _():
    PROGRAM = r"""
    const scarce = [];
    for (const sku of ["bolt", "nut", "hinge"]) {
      const have = await tools.get_stock({sku});
      const need = await tools.get_demand({sku});
      if (have.units < need.units) scarce.push(sku);
    }
    text(scarce);
    """
    return (PROGRAM,)


@app.cell(hide_code=True)
def _(PROGRAM, playground):
    playground.view(lambda: PROGRAM)


@app.cell(hide_code=True)
def _(code, fold, playground):
    fold("One way to do it in one pause", code(playground.ONE_PAUSE, "js"))


@app.cell(hide_code=True)
def _(remember):
    remember("The `program` comes once. After that, `caller` is the only thread that leads back to it.")


if __name__ == "__main__":
    app.run()
