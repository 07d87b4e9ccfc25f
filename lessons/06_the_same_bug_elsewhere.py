import marimo

__generated_with = "0.26.1"
app = marimo.App(width="medium", app_title="The same bug elsewhere")


@app.cell(hide_code=True)
def _():
    from ptc_lab import standin
    from ptc_lab.teach import Edit, Explorable, Guess, Steps, navigation, predict, prose, remember, style, suggest
    from ptc_lab.teach.figures import streams
    from ptc_lab.teach.experiments import trial

    style()
    return (Edit, Explorable, Guess, Steps, navigation, predict, prose, remember, standin, streams, suggest, trial)


@app.cell(hide_code=True)
def _(navigation):
    navigation(__file__)


@app.cell(hide_code=True)
def _(prose):
    prose("""
    # The same bug elsewhere

    Streams and Chat Completions each have their own way to lose what must go back.

    A streamed response announces each item with `output_item.added`, and closes it with `output_item.done`. Between
    the two, *delta* events bring a message's text and a call's arguments. No delta brings a program's code.
    [[recorded vercel/ai at ed857f50]]
    """)


@app.cell(hide_code=True)
def _(Guess, predict, streams):
    events = streams.record_first_response()
    # Two events carry the program: `output_item.added` and `output_item.done`.
    _added, _done = [event.item for event in events if hasattr(event, "item") and event.item.type == "program"]
    predict(
        "added",
        "A client saves the `program` as soon as it is announced. What is in the `code` that it sends back?",
        [
            Guess(
                "The whole program",
                _added.code == _done.code,
                "The item has its ids and a fingerprint, so it looks whole. It is not.",
            ),
            Guess(
                "The first line",
                _added.code == _done.code.split("\n")[0],
                "Code is not sent in pieces. It comes all at once, later.",
            ),
            Guess("Nothing at all", _added.code == "", "An empty string. The code comes only with `done`."),
        ],
    )
    return (events,)


@app.cell(hide_code=True)
def _(prose):
    prose("""
    ## Step through a stream

    `stream` is what `client.responses.create(stream=True)` returns, here from the stand-in. The figure stops it at
    each event that matters, and asks `collect` what it holds.
    """)


@app.function
def collect(stream):
    items = []
    for event in stream:
        if event.type == "response.output_item.added":
            items.append(event.item.to_dict())
    return items


@app.cell(hide_code=True)
def _(Edit, suggest):
    suggest(
        Edit("Collect on `done` instead", "output_item.added", "output_item.done"),
    )


@app.cell(hide_code=True)
def _(Explorable, Steps, events, streams):
    _step_count = len(streams.find_steps(events))
    stream_figure = Explorable(
        "stream",
        {"step": Steps("Event", range(1, _step_count + 1))},
        # The inner lambda delays the lookup of `collect`, so that renaming it gives a note.
        lambda step: streams.render(events, lambda stream: collect(stream), step),
        poster={"step": _step_count},
    )
    stream_controls = stream_figure.ui()
    return stream_controls, stream_figure


@app.cell(hide_code=True)
def _(stream_controls, stream_figure):
    stream_figure.view(stream_controls)


@app.cell(hide_code=True)
def _(prose):
    prose("""
    The program's `fingerprint`, an opaque string that must go back, also differs between `added`, `done` and the
    closing `response.completed`. [[recorded vercel/ai at ed857f50]] Clients send back either of the last two, and
    we take it that both work. [[assumed]] `ptc_lab.parse_stream` uses the last, and raises an error if the stream
    stops before it.

    ## Chat Completions

    The older API has no programs, but it has both traps. Fragments of several calls may take turns in a stream, and
    OpenAI's specification gives each an `index` that says whose it is. [[documented OpenAI's OpenAPI file]] And
    some gateways put signed `reasoning_details` on the assistant's message, which a client loses if it rebuilds the
    message from the fields that it knows. [[reasoning-details-lost]]
    """)


@app.cell(hide_code=True)
def _(standin, streams, trial):
    _completion = trial(standin.lowest(1), api="chat").responses[0]
    streams.draw_rebuilt_message(_completion, known_fields=("role", "content", "tool_calls"))


@app.cell(hide_code=True)
def _(remember):
    remember("Wait for the finished thing, then send back that thing, not your summary of it.")


@app.cell(hide_code=True)
def _(navigation):
    navigation(__file__)


if __name__ == "__main__":
    app.run()
