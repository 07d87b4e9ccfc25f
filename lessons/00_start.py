import marimo

__generated_with = "0.26.1"
app = marimo.App(width="medium", app_title="PTC Lab")


@app.cell(hide_code=True)
def _():
    from ptc_lab.report import side_by_side
    from ptc_lab.report.comparison import compare_response
    from ptc_lab.teach import navigation, prose, style
    from ptc_lab.teach.experiments import trial

    style()
    return compare_response, navigation, prose, side_by_side, trial


@app.cell(hide_code=True)
def _(navigation):
    navigation(__file__)


@app.cell(hide_code=True)
def _(prose):
    prose("""
    # Your agent may be dropping the program

    With OpenAI's Programmatic Tool Calling (PTC), the model writes a JavaScript program that calls your tools.
    Several agent SDKs lose that program on the way back, and no error tells you.
    """)


@app.cell(hide_code=True)
def _(compare_response, side_by_side, trial):
    _first_output = trial("order").outputs[0]
    side_by_side.diagram(compare_response(_first_output))


@app.cell(hide_code=True)
def _(prose):
    prose("""
    ## The program pauses, and you carry it

    PTC is part of the Responses API, and off until your request asks for it. The program runs on OpenAI's side.
    When it needs one of your tools it pauses, and the response holds a `program` and a `function_call`. The call's
    `caller` names the program that is waiting. You run the tool, then send back everything you received, plus an
    output with the same `caller`, and the program goes on. [[documented]]

    That badge is a *grade*, and it links to its evidence. We have not run the live API, so each claim says how it
    is known: *documented* in [OpenAI's guide][guide], *recorded* in real traffic, *reported* by someone, or only
    *assumed*.

    ## Lose it, and the work starts over

    A parser written before PTC knows three kinds of item and skips the rest. *Today's parser*, above, does what
    openhands-sdk 1.58.2 does, as [its issue 4082][issue] describes. The API accepts a request with no `program` in
    it. The model just writes a new one, which asks for the same call again. [[program-dropped]] If that call places
    an order, you order again.

    In half an hour you will write the loop by hand, break it and fix it. Everything runs on our *stand-in*, a
    local imitation of the API whose model is a script and whose programs really run. You need no key. Start with
    [what PTC is](what-ptc-is.html), or go straight to [the item the parser drops](the-dropped-item.html).

    [guide]: https://developers.openai.com/api/docs/guides/tools-programmatic-tool-calling
    [issue]: https://github.com/OpenHands/software-agent-sdk/issues/4082
    """)


@app.cell(hide_code=True)
def _(navigation):
    navigation(__file__)


if __name__ == "__main__":
    app.run()
