import marimo

__generated_with = "0.26.1"
app = marimo.App(width="medium", app_title="PTC Lab")


@app.cell(hide_code=True)
def _():
    from ptc_lab.report import flow
    from ptc_lab.report.comparison import compare
    from ptc_lab.teach import pair, prose, style
    from ptc_lab.teach.experiments import drop_program, trial

    style()
    return compare, drop_program, flow, pair, prose, trial


@app.cell(hide_code=True)
def _(prose):
    prose("""
    # Your agent may be dropping the program

    With OpenAI's Programmatic Tool Calling (PTC), the model writes a JavaScript program that calls your tools.
    Several agent SDKs lose that program on the way back, and no error tells you.
    """)


@app.cell(hide_code=True)
def _(compare, flow, trial):
    working = trial("order")
    flow.diagram(compare(working.outputs[0]))
    return (working,)


@app.cell(hide_code=True)
def _(prose):
    prose("""
    ## The program pauses, and you carry it

    PTC is part of the Responses API, and off until your request asks for it. The program runs on OpenAI's side.
    When it needs one of your tools it pauses, and the response holds a `program` and a `function_call`. The call's
    `caller` names the program that is waiting. You run the tool, then send back everything you received, plus an
    output with the same `caller`, and the program goes on. [[documented]]

    That badge is a *grade*. We have not run the live API, so each claim says how it is known: [[documented]] by
    OpenAI, [[recorded]] in real traffic, [[reported]] by someone, or only [[assumed]].

    A parser written before PTC knows three kinds of item and skips the rest. *Today's parser*, above, does what
    openhands-sdk 1.58.2 does. The `openai` package itself loses nothing.

    ## Lose it, and the work starts over

    The API accepts a request with no `program` in it. The model just writes a new one, which asks for the same call
    again. [[program-dropped]] If that call places an order, you order again. Here it happens on our stand-in, a
    local imitation of the API that really runs the program.
    """)


@app.cell(hide_code=True)
def _(drop_program, pair, trial, working):
    pair(trial("order", drop_program).diagram("Without the `program`"), working.diagram("With it"))


@app.cell(hide_code=True)
def _(prose):
    prose("""
    ## The fix has two sides

    Ask for programs on the way out, and keep every item on the way back. The library behind this course does both:

    ```python
    # Out: adds what PTC needs.
    tools = to_tools(my_tools)
    # Back: keeps all, copies the caller.
    items = parse_output(response)
    outputs = [call.result(value)]
    history += to_input(items + outputs)
    ```

    To see what your own agent does, record a run and give it to `ptc-lab check`. To understand it, start with [what
    PTC is](what-ptc-is.html), or go straight to [the item the parser drops](the-dropped-item.html). Each lesson
    takes about five minutes.
    """)


if __name__ == "__main__":
    app.run()
