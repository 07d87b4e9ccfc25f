"""Lesson 6's figures: what a careless client and ours hold."""

import json
from dataclasses import dataclass

from ..report.ids import abbreviator
from ..report.markup import Figure, Panes, code, draw, pair, shorten
from ..wire import chat
from ..wire.values import Json


@dataclass(frozen=True)
class Moment:
    label: str
    careless: str
    careful: str
    wrong: bool


def keeping_added(events: list[Json]) -> list[Moment]:
    """A client that keeps each item as it was first announced, beside one that waits for it to be done."""
    moments: list[Moment] = []
    held: dict[str, list[Json]] = {"added": [], "done": []}
    for event in events:
        if "item" in event and event["item"]["type"] != "reasoning":
            stage = event["type"].rpartition(".")[2]
            held[stage].append(event["item"])
            careless, careful = ("\n".join(map(_item_line, held[each])) for each in held)
            label = f"`output_item.{stage}` for the `{event['item']['type']}`"
            moments.append(Moment(label, careless, careful, bool(held["done"]) and careless != careful))
    return moments


def _item_line(item: Json) -> str:
    field = "code" if item["type"] == "program" else "arguments"
    return f'{{"type": "{item["type"]}",\n "{field}": {json.dumps(shorten(item[field], 34), ensure_ascii=False)}}}'


def ignoring_index(chunks: list[Json]) -> list[Moment]:
    """A client that appends each fragment to the latest call, beside our own reader."""
    moments: list[Moment] = []
    careless: list[str] = []
    careful: dict[str | None, str] = {}
    reader = chat.ChatReader(lambda step: careful.update({step.call_id: careful.get(step.call_id, "") + step.delta}))
    for chunk in chunks:
        reader.feed(chunk)
        for fragment in chunk["choices"][0]["delta"].get("tool_calls", ()):
            piece = fragment["function"]["arguments"]
            careless += [""] * ("id" in fragment)
            careless[-1] += piece
            label = f"`index` {fragment['index']}: " + (f"the fragment `{piece}`" if piece else "a call starts")
            shown = [
                "\n".join(f"call {n}: {text}" for n, text in enumerate(each)) for each in (careless, careful.values())
            ]
            moments.append(Moment(label, shown[0], shown[1], careless != list(careful.values())))
    return moments


def stepped(moments: list[Moment], step: int, titles: tuple[str, str]) -> Panes | None:
    if step > len(moments):
        return None
    now = moments[step - 1]
    language = "json" if now.careless.startswith("{") else "text"
    held = [code(text or "(nothing yet)", language) for text in (now.careless, now.careful)]
    verdict = " The careless client now holds something that the API never meant." * now.wrong
    return {
        "status": f"{now.label}.{verdict}",
        "tape": draw("parts.tape", [moment.label for moment in moments], step),
        "held": pair(
            draw("parts.panel", titles[0], held[0], now.wrong), draw("parts.panel", titles[1], held[1], False)
        ),
    }


def rebuilt(completion: Json, known: tuple[str, ...]) -> Figure:
    """An assistant message rebuilt from some known fields, beside the one that `chat.to_messages` replays."""
    (whole,) = chat.to_messages(chat.parse_output(completion))
    panels = []
    for title, message in (("Rebuilt", {key: whole[key] for key in known}), ("`chat.to_messages`", whole)):
        shown = {**message, "tool_calls": ["…"]}
        short = abbreviator(json.dumps(shown))
        lines = [short(f"  {json.dumps(key)}: {json.dumps(value, ensure_ascii=False)}") for key, value in shown.items()]
        extra = [number for number, key in enumerate(shown, 2) if key not in known]
        listing = code("{\n" + ",\n".join(lines) + "\n}", "json", mark=extra)
        panels.append(draw("parts.panel", title, listing, message != whole))
    return pair(*panels)
