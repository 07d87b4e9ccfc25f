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
    Several agent SDKs forget to send that program back in the next request, and no error tells you.
    """)


@app.cell(hide_code=True)
def _(compare_response, side_by_side, trial):
    _first_output = trial("order").outputs[0]
    side_by_side.diagram(compare_response(_first_output))


@app.cell(hide_code=True)
def _(prose):
    prose("""
    ## The program pauses, and you carry it

    PTC is part of the Responses API. It is off until your request asks for it. The program runs on OpenAI's side, and
    pauses when it needs one of your tools. The response then holds the `program` and a `function_call`. The call has a
    field named `caller`, which says which program is waiting.

    You run the tool. Then you send back everything that you received, plus the tool's output with the same `caller`,
    and the program goes on. [[documented]]

    That small word is a *grade*, and it links to its evidence. We have not run the real API, so each claim says how we
    know it: *documented* in [OpenAI's guide][guide], *recorded* in real traffic, *reported* by someone, or only
    *assumed* by us.

    ## Lose it, and the work starts over

    An agent SDK has a *parser*, which turns a response into the SDK's own objects. A parser that was written before
    PTC skips the `program`, because it does not know that type. The picture above shows the parser of OpenHands, an
    open-source agent SDK. [Its issue 4082][issue] describes the bug.

    The API accepts a request that lacks the `program`. The model simply writes a new one, which makes the same call
    again. [[program-dropped]] If that call places an order, you order twice. OpenHands also loses every `caller`.
    Nobody has recorded that exact case, but we expect the same result. [[program-and-caller-dropped]]

    If you have never turned PTC on, you are safe: no program is sent unless a request asks for one.

    In half an hour you will write an agent loop, break it and fix it. You can edit and run every code cell, and you
    need no API key. The code talks to our *stand-in*, a local imitation of the API. Its model's replies are fixed in
    advance, but the JavaScript really runs.

    Start with [what PTC is](what-ptc-is.html). If you have to decide whether to use it, read
    [Is PTC worth it?](is-ptc-worth-it.html)

    [guide]: https://developers.openai.com/api/docs/guides/tools-programmatic-tool-calling
    [issue]: https://github.com/OpenHands/software-agent-sdk/issues/4082
    """)


@app.cell(hide_code=True)
def _(navigation):
    navigation(__file__)


if __name__ == "__main__":
    app.run()
