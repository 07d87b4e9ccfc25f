import marimo

__generated_with = "0.26.1"
app = marimo.App(width="medium", app_title="One exchange, annotated")


@app.cell(hide_code=True)
def _():
    from ptc_lab.standin import MODEL
    from ptc_lab.teach import (
        Edit,
        Explorable,
        Guess,
        Steps,
        code,
        fold,
        navigation,
        predict,
        prose,
        remember,
        style,
        suggest,
    )
    from ptc_lab.teach.figures import anatomy, paused_program, playground
    from ptc_lab.teach.experiments import trial
    from ptc_lab.teach.watch import watch_loop

    style()
    return (
        Edit,
        Explorable,
        Guess,
        MODEL,
        Steps,
        anatomy,
        code,
        fold,
        navigation,
        paused_program,
        playground,
        predict,
        prose,
        remember,
        suggest,
        trial,
        watch_loop,
    )


@app.cell(hide_code=True)
def _(navigation):
    navigation(__file__)


@app.cell(hide_code=True)
def _(prose):
    prose("""
    # One exchange, annotated

    A program pauses at each call that it awaits, and one id is how the API finds it again.

    We ask, "Order 40 bolts, then tell me how many we will have." The model writes a program that awaits the order,
    and then the stock. Only you can run those tools, so each call has to travel to you and back. The first response
    holds three *items*: the model's private `reasoning`, the `program`, and its first `function_call`.
    """)


@app.cell(hide_code=True)
def _(Guess, predict, trial):
    _second_output = trial("order").outputs[1]
    _item_types = [item["type"] for item in _second_output]
    predict(
        "second-response",
        "You have answered the first call. What is in the next response?",
        [
            Guess(
                "The `program` again, and its next call",
                _item_types == ["program", "function_call"],
                "The program is sent only once. From then on, you carry it.",
            ),
            Guess(
                "Fresh `reasoning`, and the next call",
                _item_types == ["reasoning", "function_call"],
                "The model is not consulted. Only the program moves.",
            ),
            Guess(
                "The next call, and nothing else",
                _item_types == ["function_call"],
                "Only its `caller` shows that a program is asking.",
            ),
        ],
    )


@app.cell(hide_code=True)
def _(prose):
    prose("""
    ## Write the loop

    This is a whole PTC client. `tools` are dicts like the last lesson's, and `functions` holds the Python behind
    them. The three numbered comments are all that PTC adds to the loop you know.
    """)


@app.cell
def loop(MODEL):
    import json

    TASK = "order"

    def agent(client, question, tools, functions):
        history = [{"role": "user", "content": question}]
        for _ in range(10):
            response = client.responses.create(
                model=MODEL,
                input=history,
                tools=tools,
                store=False,
            )
            # 1. Every item goes back, as it came.
            history += [item.to_dict() for item in response.output]
            calls = [item for item in response.output if item.type == "function_call"]
            for call in calls:
                value = functions[call.name](**json.loads(call.arguments))
                answer = {"type": "function_call_output", "call_id": call.call_id}
                answer["output"] = json.dumps(value)
                # 2. The answer repeats the call's caller.
                if call.caller:
                    answer["caller"] = call.caller.to_dict()
                history.append(answer)
            # 3. Only a message ends the run.
            if response.output_text and not calls:
                return response.output_text

    return TASK, agent


@app.cell(hide_code=True)
def _(Edit, suggest):
    suggest(
        Edit("A task with six calls at once", 'TASK = "order"', 'TASK = "lowest"'),
        Edit("A task whose message comes late", 'TASK = "order"', 'TASK = "late"'),
        Edit("Break rule 2", "if call.caller:", "if False:"),
        Edit(
            "Break rule 1: drop the `program`",
            "in response.output]",
            'in response.output if item.type != "program"]',
        ),
    )


@app.cell(hide_code=True)
def _(prose):
    prose("""
    ## Follow the link

    The program has a `call_id`. Each of its calls carries that id as the `caller_id` inside its `caller`, and each
    of your outputs copies that `caller` untouched. [[documented]] Step through what the loop above just did. A
    stand-in run has the shape of real ones. [[recorded vercel/ai at ed857f50]]
    """)


@app.cell(hide_code=True)
def _(Explorable, Steps, TASK, agent, paused_program, watch_loop):
    agent_run = watch_loop(lambda: agent, lambda: TASK)
    _step_count = paused_program.count_steps(agent_run)
    link_figure = Explorable(
        "link",
        {"number": Steps("Response", range(1, _step_count + 1))},
        lambda number: paused_program.render(agent_run, number),
        poster={"number": min(2, _step_count)},
    )
    link_controls = link_figure.ui()
    return agent_run, link_controls, link_figure


@app.cell(hide_code=True)
def _(link_controls, link_figure):
    link_figure.view(link_controls)


@app.cell(hide_code=True)
def _(prose):
    prose("""
    ## Every field

    Here is the JSON of that run. With `store: false`, each request replays all the items so far, in order, the
    program's opaque `fingerprint` included. With `previous_response_id`, the new outputs alone would do.
    [[documented]] Use `to_dict()` to replay an item: `model_dump()` adds null fields, and one of those gets a 400.
    [[unknown-field]]
    """)


@app.cell(hide_code=True)
def _(agent_run, anatomy):
    anatomy.annotated_transcript(agent_run)


@app.cell(hide_code=True)
def _(prose):
    prose("""
    ## When to stop

    No `status` tells you. A paused response says `completed`, and the call in it says `in_progress`: run it all the
    same. [[recorded vercel/ai at ed857f50]] The `message` may also come a response later than the `program_output`.
    With no call and no message, ask again. [[documented]]

    ## Write the program yourself

    Now take the model's place. Calls that are awaited together arrive together, in one pause. [[reported
    ksmin23/direct-vs-programmatic-tool-calling at a7e133b5]] You have `get_stock` and `get_demand`. What a failed
    program reports is our own choice. [[assumed]]
    """)


@app.cell
def program():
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
def _(Edit, suggest):
    suggest(
        Edit("Add a fourth part", '"hinge"]', '"hinge", "washer"]'),
        Edit("Call `console.log`", "text(scarce);", "console.log(scarce);"),
        Edit("Forget an `await`", "have = await tools", "have = tools"),
    )


@app.cell(hide_code=True)
def _():
    # This has a cell of its own, so that an edit of the program does not reset it.
    goals_met = set()
    return (goals_met,)


@app.cell(hide_code=True)
def _(PROGRAM, goals_met, playground):
    playground.view(lambda: PROGRAM, goals_met)


@app.cell(hide_code=True)
def _(code, fold, playground):
    fold("One way to do it in one pause", code(playground.ONE_PAUSE, "js"))


@app.cell(hide_code=True)
def _(remember):
    remember("Send back every item, copy each `caller`, and stop only at a `message`.")


@app.cell(hide_code=True)
def _(navigation):
    navigation(__file__)


if __name__ == "__main__":
    app.run()
