import marimo

__generated_with = "0.26.1"
app = marimo.App(width="medium", app_title="The request")


@app.cell(hide_code=True)
def _():
    from ptc_lab import FunctionTool, to_tools, today
    from ptc_lab.teach import Choice, Explorable, Guess, Switch, predict, probes, prose, remember, style
    from ptc_lab.teach.experiments import with_hosted_tool

    style()
    return (
        Choice,
        Explorable,
        FunctionTool,
        Guess,
        Switch,
        predict,
        probes,
        prose,
        remember,
        to_tools,
        today,
        with_hosted_tool,
    )


@app.cell(hide_code=True)
def _(prose):
    prose("""
    # The request

    Two settings decide whether a program may call your tool, and a third what it gets back.

    - The **hosted tool**, `{"type": "programmatic_tool_calling"}`, goes in `tools` once. It lets the model write
      programs.
    - **`allowed_callers`**, on each tool, lists who may call it: `direct` is the model itself, `programmatic` is a
      program.
    - **`output_schema`**, which is optional, describes the JSON that the tool returns.

    All three are [[documented]]. *Today's serializer*, our rendering of what openhands-sdk 1.58.2 sends, writes
    none of them.
    """)


@app.cell
def _(FunctionTool, to_tools, today):
    def stock_tools(allowed_callers, with_schema):
        """The `tools` of a request: as they are written today, and by to_tools."""
        get_stock = FunctionTool(
            name="get_stock",
            description="Units on the shelf.",
            input_schema={"type": "object", "properties": {"sku": {"type": "string"}}, "required": ["sku"]},
            output_schema={"type": "object", "properties": {"units": {"type": "integer"}}} if with_schema else None,
            allowed_callers=allowed_callers,
        )
        return today.to_tools([get_stock]), to_tools([get_stock])

    return (stock_tools,)


@app.cell(hide_code=True)
def _(Guess, predict, probes, stock_tools, with_hosted_tool):
    _access = probes.access(with_hosted_tool(stock_tools(None, False)[1], True))
    predict(
        "hosted-only",
        "You add the hosted tool and change nothing else. Who may call `get_stock`?",
        [
            Guess(
                "Only the model",
                _access.direct and not _access.program,
                "No `allowed_callers` means direct. Nothing warns you.",
            ),
            Guess(
                "Only programs",
                _access.program and not _access.direct,
                "Direct calls stay until `allowed_callers` leaves them out.",
            ),
            Guess(
                "The model and its programs",
                _access.direct and _access.program,
                "The hosted tool opens no tool. Each must opt in.",
            ),
        ],
    )


@app.cell(hide_code=True)
def _(prose):
    prose("""
    ## Let a program read `stock.units`

    Change the definition until the program gets an object. Each answer comes from sending that JSON to the
    stand-in.
    """)


@app.cell(hide_code=True)
def _(Choice, Explorable, Switch, probes, stock_tools, with_hosted_tool):
    CALLERS = {
        "absent": None,
        "direct": ["direct"],
        "programmatic": ["programmatic"],
        "the two": ["direct", "programmatic"],
    }

    def _render(hosted, callers, schema):
        old, new = stock_tools(CALLERS[callers], schema)
        return probes.side_by_side(old, with_hosted_tool(new, hosted))

    request = Explorable(
        "request",
        {
            "hosted": Switch("Hosted tool"),
            "callers": Choice("allowed_callers", list(CALLERS)),
            "schema": Switch("`output_schema`"),
        },
        _render,
        poster={"hosted": True, "callers": "programmatic", "schema": True},
    )
    knobs = request.ui()
    return knobs, request


@app.cell(hide_code=True)
def _(knobs, request):
    request.view(knobs)


@app.cell(hide_code=True)
def _(prose):
    prose("""
    With an `output_schema` the program receives a parsed object. [[recorded]] Without one, the stand-in hands it
    the raw string. [[assumed]] The schema binds you too: every output must then be JSON, errors included, or the
    request is refused. [[output-not-json]]

    Outside this figure you cannot forget the hosted tool, since `to_tools` adds it whenever a tool allows
    `programmatic`.

    ## Where the program runs

    Each program gets a fresh V8 with top-level `await`, three globals of its own, and no Node, network, files or
    lasting state. [[documented]] Your tools are its only way out. The stand-in uses a smaller engine, QuickJS; we
    asked it what it has.
    """)


@app.cell
def _(probes):
    probes.globals_table(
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


if __name__ == "__main__":
    app.run()
