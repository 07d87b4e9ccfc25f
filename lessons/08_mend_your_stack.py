import marimo

__generated_with = "0.26.1"
app = marimo.App(width="medium", app_title="Fix your stack")


@app.cell(hide_code=True)
def _():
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
    from ptc_lab.teach.figures import framework_table, repair_demo

    style()
    return (
        Choice,
        Edit,
        Explorable,
        Guess,
        Steps,
        code,
        framework_table,
        navigation,
        predict,
        prose,
        remember,
        repair_demo,
        suggest,
    )


@app.cell(hide_code=True)
def _(navigation):
    navigation(__file__)


@app.cell(hide_code=True)
def _(prose):
    prose("""
    # Fix your stack

    You may not own the parser. One line applies the two-sided fix from outside.

    The *repair* sits between your agent and the API. On the way out it opens the tools that you name to programs.
    It remembers each program, and on the way back it puts in whatever your agent lost of it. That memory lasts as
    long as the process, unless you give it a `state`: a file, or Redis for several machines.

    ## Before and after

    The agent here has today's parser and knows nothing of PTC. Only its client is new. At home, leave out
    `transport`, which leads to the stand-in, and the dummy `api_key`.
    """)


@app.cell
def repaired_client():
    from openai import OpenAI

    from ptc_lab import repairing

    def connect(transport):
        http = repairing(programmatic=["place_order", "get_stock"], transport=transport)
        return OpenAI(api_key="none", http_client=http)

    return (connect,)


@app.cell(hide_code=True)
def _(Edit, suggest):
    suggest(
        Edit("Do not let programs call `place_order`", '["place_order", "get_stock"]', '["get_stock"]'),
    )


@app.cell(hide_code=True)
def _(Explorable, Steps, connect, repair_demo):
    # The lambda delays the lookup of `connect`, so that renaming it gives a note and not a traceback.
    _repaired_run = repair_demo.run_through_repair(lambda transport: connect(transport))
    repair_figure = Explorable(
        "request",
        {"number": Steps("Request", _repaired_run.request_numbers)},
        _repaired_run.render,
    )
    repair_controls = repair_figure.ui()
    return repair_controls, repair_figure


@app.cell(hide_code=True)
def _(repair_controls, repair_figure):
    repair_figure.view(repair_controls)


@app.cell(hide_code=True)
def _(prose):
    prose("""
    Both sides start from the response as the API sent it. An agent that never asked for programs is not even shown
    them, so a strict parser has nothing to refuse.

    What you changed on purpose stays: trimmed turns that have finished, edited messages, compaction. We have run
    the repair against the stand-in only. What it sends is what OpenAI's guide asks for. [[documented]]
    """)


@app.cell(hide_code=True)
def _(Guess, predict, repair_demo):
    _outcome = repair_demo.outcome_without_state()
    predict(
        "forgotten",
        "The order waits for approval, and your server restarts. The repair kept no `state`. What happens on approval?",
        [
            Guess(
                "The program finishes",
                _outcome == "finished",
                "Your agent never held the program, and the repair's copy is gone.",
            ),
            Guess(
                "The order is placed again",
                _outcome == "restarted",
                "That is what the model would ask for, so the repair does not let it reach your agent.",
            ),
            Guess(
                "The request is refused",
                _outcome == "refused",
                'With an error that says why. Pass `state="repair.db"`, and it finishes.',
            ),
        ],
    )


@app.cell(hide_code=True)
def _(prose):
    prose("""
    ## The line to copy

    Name your own tools, and only those that are safe for a program. Where a framework takes no such client, the
    line points it at `ptc-lab proxy`. For a whole agent that works, run `ptc-lab recipe`.

    `repairing()` does not know what your tools return, so a program receives each result as a string and has to
    parse it. [[assumed]] To hand it an object, give the tool a schema: `programmatic={"get_stock": Stock}`.
    """)


@app.cell(hide_code=True)
def _(Choice, Explorable, code, framework_table):
    _lines = framework_table.repair_lines()
    line_figure = Explorable(
        "line",
        {"framework": Choice("Framework", list(_lines), start="pydantic-ai")},
        lambda framework: {"line": code(_lines[framework].source, _lines[framework].language)},
    )
    line_controls = line_figure.ui()
    return line_controls, line_figure


@app.cell(hide_code=True)
def _(line_controls, line_figure):
    line_figure.view(line_controls)


@app.cell(hide_code=True)
def _(prose):
    prose("""
    ## When to fix the parser instead

    If you own the loop, [fix it](the-two-sided-fix.html#fix-a-parser). It takes a few lines, and needs no second
    copy of your conversations. Do so too if you want programs in your own
    traces. Whichever you choose, `ptc-lab test` [shows that it worked](check-your-stack.html).
    """)


@app.cell(hide_code=True)
def _(remember):
    remember("The repair is a memory. Give it a `state` file if a program may outlive the process.")


@app.cell(hide_code=True)
def _(navigation):
    navigation(__file__)


if __name__ == "__main__":
    app.run()
