import marimo

__generated_with = "0.26.1"
app = marimo.App(width="medium", app_title="The same bug elsewhere")


@app.cell(hide_code=True)
def _():
    from ptc_lab import standin
    from ptc_lab.teach import Choice, Explorable, Guess, Steps, predict, prose, remember, streams, style
    from ptc_lab.teach.experiments import trial

    style()
    return (
        Choice,
        Explorable,
        Guess,
        Steps,
        predict,
        prose,
        remember,
        standin,
        streams,
        trial,
    )


@app.cell(hide_code=True)
def _(prose):
    prose("""
    # The same bug elsewhere

    Streams and Chat Completions each have their own way to lose what must go back.

    A streamed response announces each item with `output_item.added`, and closes it with `output_item.done`.
    Between the two, *delta* events bring a message's text and a call's arguments. No delta brings a program's code.
    [[recorded]]
    """)


@app.cell
def _(trial):
    events = trial("dependent", stream=True).transcript[0]["events"]
    added, done = [event["item"] for event in events if event.get("item", {}).get("type") == "program"]
    return added, done, events


@app.cell(hide_code=True)
def _(Guess, added, done, predict):
    predict(
        "added",
        "A client saves the `program` as soon as it is announced. What is in the `code` that it sends back?",
        [
            Guess(
                "The whole program",
                added["code"] == done["code"],
                "The item has its ids and a fingerprint, so it looks whole. It is not.",
            ),
            Guess(
                "The first line",
                added["code"] == done["code"].split("\n")[0],
                "Code is not sent in pieces. It comes all at once, later.",
            ),
            Guess("Nothing at all", added["code"] == "", "An empty string. The code comes only with `done`."),
        ],
    )


@app.cell(hide_code=True)
def _(prose):
    prose("""
    ## Step through a stream

    Chat Completions, the older API, has no programs, but it has the same trap. Fragments of several calls may take
    turns, and only an `index` says whose each one is. One gateway's manual is our source for that. Both streams
    here come from the stand-in, which interleaves on purpose.
    """)


@app.cell(hide_code=True)
def _(Choice, Explorable, Steps, events, standin, streams, trial):
    STREAMS = {
        "Responses": (streams.keeping_added(events), ("Keeps the `added` item", "Waits for the finished item")),
        "Chat Completions": (
            streams.ignoring_index(trial(standin.lowest(2), api="chat", stream=True).transcript[0]["events"]),
            ("Appends to the latest call", "Appends by `index`"),
        ),
    }
    stream = Explorable(
        "stream",
        {
            "api": Choice("Stream", list(STREAMS)),
            "step": Steps("Event", range(1, max(len(moments) for moments, _ in STREAMS.values()) + 1)),
        },
        lambda api, step: streams.stepped(STREAMS[api][0], step, STREAMS[api][1]),
        poster={"step": len(STREAMS["Responses"][0])},
    )
    knobs = stream.ui()
    return knobs, stream


@app.cell(hide_code=True)
def _(knobs, stream):
    stream.view(knobs)


@app.cell(hide_code=True)
def _(prose):
    prose("""
    The program's `fingerprint`, an opaque string that must go back, also differs between `added`, `done` and the
    closing `response.completed`. [[recorded]] Clients send back either of the last two, and we take it that both
    work. [[assumed]] `parse_stream` uses the last, and raises an error if the stream stops before it.

    ## Chat's own item to lose

    Some gateways put `reasoning_details` on the assistant's message. It may hold signed state, and must go back
    unchanged. One gateway documents this; OpenAI does not, and we have no recording of what follows its loss.
    [[reasoning-details-lost]]

    A client that rebuilds the message from the fields it knows drops it, exactly as today's parser drops the
    `program`.
    """)


@app.cell
def _(standin, streams, trial):
    _completion = trial(standin.lowest(1), api="chat").transcript[0]["response"]
    streams.rebuilt(_completion, known=("role", "content", "tool_calls"))


@app.cell(hide_code=True)
def _(remember):
    remember("Wait for the finished thing, then send back that thing, not your summary of it.")


if __name__ == "__main__":
    app.run()
