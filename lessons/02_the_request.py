import marimo

__generated_with = "0.26.1"
app = marimo.App(width="medium", app_title="The request")


@app.cell(hide_code=True)
def _():
    from ptc_lab import standin, to_tools
    from ptc_lab.standin import MODEL
    from ptc_lab.teach import Choice, Edit, Explorable, Guess, navigation, predict, prose, remember, style, suggest
    from ptc_lab.teach.figures import runtime_globals, tool_access
    from ptc_lab.teach.experiments import with_hosted_tool

    style()
    return (
        Choice,
        Edit,
        Explorable,
        Guess,
        MODEL,
        navigation,
        predict,
        prose,
        remember,
        runtime_globals,
        standin,
        suggest,
        to_tools,
        tool_access,
        with_hosted_tool,
    )


@app.cell(hide_code=True)
def _(navigation):
    navigation(__file__)


@app.cell(hide_code=True)
def _(prose):
    prose("""
    # The request

    Two settings decide whether a program may call your tool, and a third what it gets back.

    - The **hosted tool**, `{"type": "programmatic_tool_calling"}`, goes in `tools` once. It lets the model write
      programs.
    - **`allowed_callers`**, on each tool, lists who may call it: `direct` is the model itself, `programmatic` is a
      program.
    - **`output_schema`**, which is optional, describes the JSON that the tool returns. [[documented]]
    """)


@app.cell(hide_code=True)
def _(Guess, predict, standin, to_tools, tool_access, with_hosted_tool):
    _ordinary_tools = to_tools(standin.Warehouse().tools("get_stock", callers=None))
    _access = tool_access.find_access(with_hosted_tool(_ordinary_tools), _ordinary_tools[0])
    predict(
        "hosted-only",
        "You have an ordinary function tool. You add the hosted tool, and change nothing else. Who may call yours?",
        [
            Guess(
                "Only the model",
                _access.model_can_call and not _access.program_can_call,
                "No `allowed_callers` means direct. Nothing warns you.",
            ),
            Guess(
                "Only programs",
                _access.program_can_call and not _access.model_can_call,
                "Direct calls stay until `allowed_callers` leaves them out.",
            ),
            Guess(
                "The model and its programs",
                _access.model_can_call and _access.program_can_call,
                "The hosted tool opens no tool. Each must opt in.",
            ),
        ],
    )


@app.cell(hide_code=True)
def _(prose):
    prose("""
    ## Define a tool

    These are plain dicts, sent by the plain `openai` client. The next three lessons use tools just like this one.
    """)


@app.cell
def tool_definitions(MODEL):
    TOOLS = [
        {"type": "programmatic_tool_calling"},
        {
            "type": "function",
            "name": "get_stock",
            "description": "Units of a part on the shelf.",
            "parameters": {"type": "object", "properties": {"sku": {"type": "string"}}},
            "allowed_callers": ["programmatic"],
            "output_schema": {
                "type": "object",
                "properties": {"units": {"type": "integer"}},
            },
        },
    ]

    def ask(client, tools):
        return client.responses.create(model=MODEL, input="Any bolts?", tools=tools)

    return TOOLS, ask


@app.cell(hide_code=True)
def _(Edit, suggest):
    suggest(
        Edit("Allow both callers", '["programmatic"]', '["direct", "programmatic"]'),
        Edit('Write `"both"` instead', '["programmatic"]', '["both"]'),
    )


@app.cell(hide_code=True)
def _(prose):
    prose("""
    ## Who may call it

    Take each setting away in turn. The last choice is what openhands-sdk 1.58.2 makes of the same tool.
    """)


@app.cell(hide_code=True)
def _(Choice, Explorable, TOOLS, ask, tool_access):
    access_figure = Explorable(
        "request",
        {"variant": Choice("Send the tools", list(tool_access.VARIANTS))},
        # The inner lambdas delay the lookup of the reader's names, so that renaming one gives a note.
        lambda variant: tool_access.render(lambda: TOOLS, lambda *arguments: ask(*arguments), variant),
    )
    access_controls = access_figure.ui()
    return access_controls, access_figure


@app.cell(hide_code=True)
def _(access_controls, access_figure):
    access_figure.view(access_controls)


@app.cell(hide_code=True)
def _(prose):
    prose("""
    With an `output_schema` the program receives a parsed object. [[recorded vercel/ai at ed857f50]] Without one,
    the stand-in hands it the raw string, and `stock.units` is undefined. [[assumed]] The schema binds you too:
    every output must then be JSON, errors included, or the request is refused. [[output-not-json]]

    `ptc_lab.tool` writes all of this from a typed function, and `to_tools` adds the hosted tool for you.

    ## Where the program runs

    Each program gets a fresh V8 with top-level `await`, three globals of its own, and no Node, network, files or
    lasting state. [[documented]] Your tools are its only way out. The stand-in uses a smaller engine, QuickJS; we
    asked it what it has.
    """)


@app.cell(hide_code=True)
def _(runtime_globals):
    runtime_globals.draw_table(
        {
            "tools": "Your tools, as async functions",
            "text": "Hands a result to the model",
            "image": "Hands an image to the model",
            "console": "Logging",
            "fetch": "The network",
            "require": "Node, and its files",
        }
    )


@app.cell(hide_code=True)
def _(remember):
    remember("The hosted tool lets the model write a program. Only `allowed_callers` lets that program call your tool.")


@app.cell(hide_code=True)
def _(navigation):
    navigation(__file__)


if __name__ == "__main__":
    app.run()
