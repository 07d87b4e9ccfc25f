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

    A program pauses at each call that it awaits. You answer the call, and one id lets the API find the program again.

    We ask, "Order 40 bolts, then tell me how many we will have." The model writes a program that places the order, and
    then looks up the stock. Only you can run those tools, so each call has to travel to you and back. (Lesson 9
    advises against ordering from a program. We do it here because it makes the bug easy to see.)

    A response is a list of *items*. The first response holds three: the model's private `reasoning`, the `program`,
    and the program's first `function_call`.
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
                "The program is sent only once. From then on, you must send it back in each request.",
            ),
            Guess(
                "Fresh `reasoning`, and the next call",
                _item_types == ["reasoning", "function_call"],
                "The model takes no part in this response. Only the program runs.",
            ),
            Guess(
                "The next call, and nothing else",
                _item_types == ["function_call"],
                "Only the call's `caller` shows that a program made it.",
            ),
        ],
    )


@app.cell(hide_code=True)
def _(prose):
    prose("""
    ## Write the loop

    This is a complete PTC client. `tools` holds dicts like those of the last lesson, and `functions` holds the Python
    function behind each tool. `to_dict()` turns the response into plain dicts, so in this course an item is always a
    dict. With `store=False` the API keeps nothing, so each request carries the whole `history`.

    The three numbered rules are all that PTC adds to an ordinary agent loop. Also note the `try`: a tool that fails is
    answered with its error, as JSON. The API refuses a request that leaves a direct call unanswered
    [[call-without-output]], and we expect the same for a program's call.
    """)


@app.cell
def loop(MODEL):
    import json

    TASK = "order"

    def agent(client, question, tools, functions):
        history = [{"role": "user", "content": question}]
        for _ in range(10):
            response = client.responses.create(model=MODEL, input=history, tools=tools, store=False)
            if response.status != "completed":  # such as at a token limit
                raise RuntimeError(f"The response is {response.status}.")
            output = response.to_dict()["output"]
            # Rule 1: send back every item, just as it came.
            history += output
            calls = [item for item in output if item["type"] == "function_call"]
            for call in calls:
                history.append(answer(call, run_tool(call, functions)))
            # Rule 2: stop only when there is a message, and no call.
            if response.output_text and not calls:
                return response.output_text

    def run_tool(call, functions):
        arguments = json.loads(call["arguments"])
        try:
            return functions[call["name"]](**arguments)
        except Exception as error:
            return {"error": str(error)}

    def answer(call, value):
        item = {
            "type": "function_call_output",
            "call_id": call["call_id"],
            "output": json.dumps(value),
        }
        # Rule 3: repeat the call's caller.
        if call.get("caller"):
            item["caller"] = call["caller"]
        return item

    return TASK, agent


@app.cell(hide_code=True)
def _(Edit, suggest):
    suggest(
        Edit("A task with six calls at once", 'TASK = "order"', 'TASK = "lowest"'),
        Edit("A task in which a tool fails", 'TASK = "order"', 'TASK = "failing"'),
        Edit("A task whose message comes later", 'TASK = "order"', 'TASK = "late"'),
        Edit("Break rule 1", "history += output", 'history += [i for i in output if i["type"] != "program"]'),
        Edit("Break rule 3", 'if call.get("caller"):', "if False:"),
    )


@app.cell(hide_code=True)
def _(prose):
    prose("""
    ## Follow the link

    The program has a `call_id`. Each of its calls carries that id in its `caller`, as the `caller_id`. Your output
    copies the `caller` unchanged, and that is how the API finds the program. [[documented]] If a request has the
    program, but a `caller` is missing or changed, the stand-in refuses it. [[caller-lost]]

    Step through what the loop above just did. Real runs have the same shape. [[recorded vercel/ai at ed857f50]]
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

    Here is the JSON of that run. Each request repeats all the items so far, in order. That includes the program's
    `fingerprint`, a string that only the API can read. [[documented]]

    Use `to_dict()`, and not `model_dump()`. The latter adds null fields that the API never sent, and the API refuses
    one of them with a 400. [[unknown-field]]
    """)


@app.cell(hide_code=True)
def _(agent_run, anatomy):
    anatomy.annotated_transcript(agent_run)


@app.cell(hide_code=True)
def _(fold, prose):
    fold(
        "Other mistakes that a loop can make",
        prose("""
        ### Mistakes in a history

        - **Changing ids.** A `program` and a `program_output` need their `id`, so do not strip it when you store them.
          [[missing-field]] Do not make up a new one either: a program's id must start with `cm`. [[program-id]]
        - **Sending an item twice**, such as after a retry. [[duplicate-item]]
        - **Trimming a call, but keeping its output.** The API refuses that for a direct call. [[output-without-call]]
        - **Very long values.** A call id may have 64 characters, and an output about 10 million. [[too-long]]
        - **Adding an assistant message of your own** while a program waits. The model may then start over.
          [[message-inserted]]
        - **Leaving out `tools` on later requests.** The waiting program still needs them. [[tools-omitted]]
        - **Ignoring an `mcp_approval_request`.** This item asks whether a remote (MCP) tool may run, and needs an
          answer. [[approval-unanswered]]

        ### Letting the API keep the history

        With `store=True`, you can send only the new outputs, and name the last response in `previous_response_id`.
        [[documented]] That fails if the response was not stored, or has expired. [[unknown-previous-response]] In the
        same way, with `store=False` you cannot send just an item's id in place of its content. [[item-not-stored]]
        """),
    )


@app.cell(hide_code=True)
def _(prose):
    prose("""
    ## When to stop

    The `status` fields do not tell you when to stop. A response in which the program pauses says `completed`. The call
    in it says `in_progress`, but you must run it. [[recorded vercel/ai at ed857f50]]

    The final `message` usually comes with the `program_output`, but it may come one response later. So if a response
    has no call and no message, send the history again. A loop that stops there loses the answer. [[stopped-early]]
    That is rule 2.

    A response whose own `status` is `incomplete` is different. It was cut short, for example by a token limit, so the
    loop does not take its text for the answer. [[response-incomplete]]

    ## Write the program yourself

    Now take the model's place. You have the tools `get_stock` and `get_demand`. Calls that are awaited together, with
    `Promise.all`, reach you together in one pause. [[reported ksmin23/direct-vs-programmatic-tool-calling at a7e133b5]]

    A `program_output` has the status `completed` or `incomplete`. [[program-incomplete]] On the stand-in, a program
    that throws an error ends `incomplete`, with our own text for that error. [[assumed]]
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
