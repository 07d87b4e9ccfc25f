import marimo

__generated_with = "0.26.1"
app = marimo.App(width="medium", app_title="Designing for programs")


@app.cell(hide_code=True)
def _():
    from ptc_lab.standin import MODEL
    from ptc_lab.teach import (
        Choice,
        Edit,
        Explorable,
        Guess,
        Switch,
        code,
        navigation,
        predict,
        prose,
        remember,
        style,
        suggest,
    )
    from ptc_lab.teach.figures import refunds, tool_search

    style()
    return (
        Choice,
        Edit,
        Explorable,
        Guess,
        MODEL,
        Switch,
        code,
        navigation,
        predict,
        prose,
        refunds,
        remember,
        suggest,
        tool_search,
    )


@app.cell(hide_code=True)
def _(navigation):
    navigation(__file__)


@app.cell(hide_code=True)
def _(prose):
    prose("""
    # Designing for programs

    Read in a program. Write directly, with an approval or a key.

    | You ask | What is known |
    |---|---|
    | Should I use it here? | Yes, where the steps are fixed and code can shrink the results. [[documented]] |
    | And where not? | For one lookup, steps that need judgement, citations, and writes. [[documented]] |
    | Which models? | Of 53 tried, only gpt-5.6's took the hosted tool. [[reported combycode/llm-sdk-ts at d5d7ca4a]] |
    | What does it cost? | We know of no price. A resume reports zero tokens. [[recorded vercel/ai at ed857f50]] |
    | How long may it wait? | No deadline is stated. The stand-in waits for ever. [[assumed]] |

    A customer is owed $40, and the model writes this program.
    """)


@app.cell(hide_code=True)
def _(code, refunds):
    code(refunds.REFUNDING_PROGRAM, "js")


@app.cell(hide_code=True)
def _(Guess, predict, refunds):
    _printed = refunds.output_when_refund_fails()
    predict(
        "trap",
        "Your `refund` raises, and your loop answers the call with a JSON error. What does the program print?",
        [
            Guess(
                "refund failed", _printed == "refund failed", "Nothing throws. The exception stayed in your process."
            ),
            Guess(
                "refunded", _printed == "refunded", "An error result is a value like any other, and nobody reads it."
            ),
            Guess(
                "Nothing: it ends `incomplete`",
                "refund" not in _printed,
                "The call was answered, so the program goes on.",
            ),
        ],
    )


@app.cell(hide_code=True)
def _(prose):
    prose("""
    ## Design one refund

    A `function_call_output` has no flag for failure. [[documented OpenAI's OpenAPI file]] So the stand-in hands an
    error, or a denial, to the program as a value. [[assumed]] Say in the tool's description how it fails, so that
    the model can write `if (result.error)`. [[documented]]

    Here is the agent. `shop` holds the tickets, the bank, and a person who refuses the same refund twice. The bank
    pays once for each *idempotency key*. Find the designs that survive both mishaps.
    """)


@app.cell
def refund_agent(MODEL):
    from ptc_lab import resume, run, tool

    def agent(client, question, shop, design):
        @tool(allowed_callers=["programmatic"])
        def get_ticket(id: str) -> dict[str, int]:
            """What a customer is owed."""
            return shop.ticket(id)

        @tool(allowed_callers=[design.writer], needs_approval=design.approval)
        def refund(ticket: str, cents: int) -> dict[str, int]:
            """Pay a customer back."""
            return shop.pay(cents, key=ticket if design.key else None)

        tools = [get_ticket, refund]
        # This goes on after a restart. The default, 0, raises RestartError.
        result = run(client, model=MODEL, input=question, tools=tools, max_restarts=1)
        while result.pending:  # result.state is a string, and can wait for days
            approve = {call.call_id: shop.agrees(call) for call in result.pending}
            result = resume(client, result.state, tools=tools, approve=approve)
        return result.text

    return (agent,)


@app.cell(hide_code=True)
def _(Edit, suggest):
    suggest(
        Edit("Use a key that is new each time", "key=ticket if", "key=object() if"),
    )


@app.cell(hide_code=True)
def _(Choice, Explorable, Switch, agent, refunds):
    design_figure = Explorable(
        "design",
        {
            "write": Choice("The refund is", refunds.REFUND_CALLERS),
            "approval": Switch("Approval"),
            "key": Switch("Idempotency key"),
            "mishap": Choice("What goes wrong", refunds.MISHAPS, start=refunds.RESTART),
        },
        # The inner lambda delays the lookup of `agent`, so that renaming it gives a note.
        lambda **settings: refunds.render(lambda *arguments: agent(*arguments), **settings),
    )
    design_controls = design_figure.ui()
    return design_controls, design_figure


@app.cell(hide_code=True)
def _(design_controls, design_figure):
    design_figure.view(design_controls)


@app.cell(hide_code=True)
def _(prose):
    prose("""
    A restart repeats whatever the program did, so a program that only reads is safe to lose. A key or an approval
    stops a second payment, but neither makes the program look at its result. After a direct call the model reads
    the result itself. Our script does so every time. OpenAI advises direct calls for writes, tools that are
    idempotent, and approval for whatever matters, whoever calls. [[documented]]

    ## Search before the program starts

    With many tools, `@tool(defer_loading=True)` keeps a schema out of the prompt until the model searches for it. A
    program cannot search, so the tool must be loaded before the program starts. [[documented]] That it otherwise
    throws is our choice. [[assumed]]
    """)


@app.cell(hide_code=True)
def _(Explorable, Switch, tool_search):
    search_figure = Explorable(
        "search",
        {"first": Switch("The model searches first")},
        lambda first: tool_search.render(search_first=first),
        poster={"first": True},
    )
    search_controls = search_figure.ui()
    return search_controls, search_figure


@app.cell(hide_code=True)
def _(search_controls, search_figure):
    search_figure.view(search_controls)


@app.cell(hide_code=True)
def _(remember):
    remember("A program may run twice, and it will not notice an error unless it looks. Keep writes out of it.")


@app.cell(hide_code=True)
def _(navigation):
    navigation(__file__)


if __name__ == "__main__":
    app.run()
