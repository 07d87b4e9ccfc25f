import marimo

__generated_with = "0.26.1"
app = marimo.App(width="medium", app_title="The same bug elsewhere")


@app.cell(hide_code=True)
def _():
    from ptc_lab import standin
    from ptc_lab.teach import Edit, Explorable, Guess, Steps, fold, navigation, predict, prose, remember, style, suggest
    from ptc_lab.teach.figures import streams
    from ptc_lab.teach.experiments import trial

    style()
    return Edit, Explorable, Guess, Steps, fold, navigation, predict, prose, remember, standin, streams, suggest, trial


@app.cell(hide_code=True)
def _(navigation):
    navigation(__file__)


@app.cell(hide_code=True)
def _(prose):
    prose("""
    # The same bug elsewhere

    A client that reads a stream can also lose the program, by saving it too early.

    A streamed response arrives as events. `output_item.added` announces an item, and `output_item.done` completes it.
    In between, *delta* events bring a message's text or a call's arguments, piece by piece.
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
                "No delta event brings code. It comes all at once, later.",
            ),
            Guess("Nothing at all", _added.code == "", "An empty string. The code comes only with `done`."),
        ],
    )
    return (events,)


@app.cell(hide_code=True)
def _(prose):
    prose("""
    ## Step through a stream

    `stream` is what `client.responses.create(stream=True)` returns. The figure stops the stream at each important
    event, and shows what `collect` has gathered by then. Real streams have the same events. [[recorded vercel/ai at
    ed857f50]]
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
    A program must go back with its `code` and its `fingerprint` unchanged. If they differ, the stand-in refuses the
    request. [[program-changed]]

    The fingerprint has three different values in one stream: at `added`, at `done`, and in the last event,
    `response.completed`. [[recorded vercel/ai at ed857f50]] Working clients send back one of the last two, so we expect
    both to be accepted. [[assumed]] `ptc_lab.parse_stream` uses the last, and raises an error if the stream ends early.
    """)


@app.cell(hide_code=True)
def _(fold, prose, standin, streams, trial):
    _completion = trial(standin.lowest(1), api="chat").responses[0]
    fold(
        "The same mistake in Chat Completions",
        prose("""
        ### Chat Completions

        Chat Completions is OpenAI's older API. It has no programs, but a client can lose things there too.

        - In a stream, pieces of several calls may be mixed. Each piece has an `index` that says which call it belongs
          to. [[documented OpenAI's OpenAPI file]] Each call then needs exactly one `tool` message. [[chat-unpaired]]
        - A *gateway* is a server between you and the model. Some add signed `reasoning_details` to the assistant's
          message. A client loses those if it rebuilds the message from the fields that it knows, as below.
          [[reasoning-details-lost]]
        """),
        streams.draw_rebuilt_message(_completion, known_fields=("role", "content", "tool_calls")),
    )


@app.cell(hide_code=True)
def _(remember):
    remember("Wait until an item is complete. Then send back that item, and not your own copy of some of its fields.")


@app.cell(hide_code=True)
def _(navigation):
    navigation(__file__)


if __name__ == "__main__":
    app.run()
