import marimo

__generated_with = "0.26.1"
app = marimo.App(width="medium", app_title="The two-sided fix")


@app.cell(hide_code=True)
def _():
    from ptc_lab.standin import MODEL
    from ptc_lab.teach import Explorable, Guess, Switch, code, fold, navigation, predict, prose, remember, style
    from ptc_lab.teach.figures import exercise, fix_switches
    from ptc_lab.teach.figures.checklist import draw_checklist

    style()
    return (
        Explorable,
        Guess,
        MODEL,
        Switch,
        code,
        draw_checklist,
        exercise,
        fix_switches,
        fold,
        navigation,
        predict,
        prose,
        remember,
    )


@app.cell(hide_code=True)
def _(navigation):
    navigation(__file__)


@app.cell(hide_code=True)
def _(prose):
    prose("""
    # The two-sided fix

    You must ask for a program in your request, and then keep it when you read the response.

    - **To ask for a program**, send the hosted tool and set `allowed_callers`.
    - **To keep it running**, send back the `program`, and repeat each `caller`.

    Those are the two sides. There is one more condition: if a tool has an `output_schema`, its results must be JSON, or
    the API refuses the request. The tools here have one.
    """)


@app.cell(hide_code=True)
def _(Guess, fix_switches, predict):
    _run = fix_switches.run_with_fixes(hosted=True, callers=True, json_results=True, program=False, caller=False)
    predict(
        "half",
        "You ask for programs and answer in JSON, but you keep a parser that drops them. What happens to an order?",
        [
            Guess(
                "It falls back to direct calls",
                _run.findings.outcome == "no-program",
                "That happens when the request does not ask for programs.",
            ),
            Guess(
                "It is refused with a 400",
                _run.findings.outcome == "refused",
                "An error would help you, but nothing in the request looks wrong to the API.",
            ),
            Guess(
                "It is placed more than once",
                _run.order_count > 1,
                f"{_run.order_count} times on the stand-in, until the loop reaches its limit. "
                f"That the real API does the same is {_run.grade}.",
            ),
        ],
    )


@app.cell(hide_code=True)
def _(prose):
    prose("""
    ## Get the program to finish

    Each combination of switches is a run on the stand-in, of at most three requests. A run can end in four ways. Try to
    see them all.

    If you fix only the parser, the model never writes a program. If you only turn PTC on, the program is dropped, and
    the order is placed again and again. And without JSON results, even direct calls are refused.
    """)


@app.cell(hide_code=True)
def _(Explorable, Switch, fix_switches):
    fix_figure = Explorable(
        "fix",
        {
            "hosted": Switch("Hosted tool"),
            "callers": Switch("`allowed_callers`"),
            "json_results": Switch("JSON results", start=True),
            "program": Switch("Keep `program`"),
            "caller": Switch("Repeat `caller`"),
        },
        fix_switches.render,
        poster={"hosted": True, "callers": True},
    )
    fix_controls = fix_figure.ui()
    return fix_controls, fix_figure


@app.cell(hide_code=True)
def _(fix_controls, fix_figure):
    fix_figure.view(fix_controls)


@app.cell(hide_code=True)
def _(prose):
    prose("""
    ## Answer in JSON

    **Once a tool has an `output_schema`, the API refuses plain text with a 400.** That holds for direct calls too.
    [[output-not-json]] It includes texts such as "Error: no such part" and "The user said no". Send
    `{"error": "..."}` instead. The API accepts that, although it does not fit the schema. [[reported vercel/ai PR
    18597]]
    """)


@app.cell(hide_code=True)
def _(fold, prose):
    fold(
        "Where the five switches are in OpenHands",
        prose("""
        In openhands-sdk 1.58.2, the fix touches three files.

        | Switch | Where | What that code does now |
        |---|---|---|
        | Hosted tool | `responses_options.py` | Nothing adds the hosted tool |
        | `allowed_callers` | `to_responses_tool`, in `tool.py` | It writes five keys, and not this one |
        | JSON results | The same function | Its tools return plain text, so it must not send an `output_schema` |
        | Keep `program` | `from_llm_responses_output`, in `message.py` | It drops all but three item types |
        | Repeat `caller` | The same method | Its class for a call has no such field |
        """),
    )


@app.cell(hide_code=True)
def _(prose):
    prose("""
    ## Fix a parser

    These two functions have three bugs between them. As in lesson 3, each item is a plain dict. Edit the code, and run
    it until all the checks pass.
    """)


@app.cell
def parser():
    import json

    def replay(output):
        """Return the items of a response that go into the next request."""
        known = ("message", "reasoning", "function_call")
        return [item for item in output if item["type"] in known]

    def answer(call, value):
        """Return the item that answers a call."""
        return {
            "type": "function_call_output",
            "call_id": call["call_id"],
            "output": str(value),
        }

    return answer, replay


@app.cell(hide_code=True)
def _(answer, draw_checklist, exercise, replay):
    # The lambdas delay the lookup of the reader's functions, so that renaming one gives a note.
    _results = exercise.check_parser(lambda output: replay(output), lambda call, value: answer(call, value))
    draw_checklist("parser", _results)


@app.cell(hide_code=True)
def _(code, exercise, fold, prose):
    fold(
        "Hint 1",
        prose("Adding `program` to the list passes one check. What would also keep a type that is added next year?"),
        fold(
            "Hint 2",
            prose(
                "`str` of a dict gives Python's notation, which is not JSON. And a direct call has no `caller` to copy."
            ),
            fold("The solution", code(exercise.SOLUTION)),
        ),
    )


@app.cell(hide_code=True)
def _(prose):
    prose("""
    ## From memory

    Now finish the loop without looking back. You may use `replay`, `answer` and `json` from the cell above. Remember
    that a tool can raise an exception. If you get stuck, [lesson 3 has the whole
    loop](one-exchange.html#write-the-loop).
    """)


@app.cell
def loop_from_memory(MODEL):
    def agent(client, question, tools, functions):
        """Run to the end, and return the text of the final message."""
        history = [{"role": "user", "content": question}]
        response = client.responses.create(model=MODEL, input=history, tools=tools, store=False)
        output = response.to_dict()["output"]
        # Try it: run each call with functions[name](**arguments), and repeat.
        history += output
        return response.output_text

    return (agent,)


@app.cell(hide_code=True)
def _(agent, draw_checklist, exercise):
    _results = exercise.check_loop(lambda *arguments: agent(*arguments))
    draw_checklist("loop-from-memory", _results)


@app.cell(hide_code=True)
def _(remember):
    remember("Fix your parser before you turn PTC on. If you drop a program, the model writes it again.")


@app.cell(hide_code=True)
def _(navigation):
    navigation(__file__)


if __name__ == "__main__":
    app.run()
