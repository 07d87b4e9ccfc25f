"""One response through both parsers: what becomes of each item, and of the answers to its calls."""

from dataclasses import dataclass

from .. import today
from ..checker.ledger import key_of
from ..contract.request import program_of
from ..wire import responses
from ..wire.items import Call
from ..wire.kinds import text_of
from ..wire.sdk import output_of
from ..wire.values import Json

ABOUT = "Today's parser is our rendering of the one in openhands-sdk 1.58.2."
_BREAKING = ("program", "program_output", "caller")


@dataclass(frozen=True)
class Fate:
    sent: Json
    back: Json | None
    place: int = 0
    """Its position in the next request."""

    @property
    def lost(self) -> list[str]:
        if self.back is None:
            return [self.sent["type"]]
        return sorted((key for key in self.sent if key not in self.back), key=lambda key: key != "caller")

    @property
    def changed(self) -> list[str]:
        return [key for key, value in (self.back or {}).items() if self.sent.get(key, ...) != value]

    @property
    def whole(self) -> bool:
        return self.sent == self.back

    @property
    def breaks(self) -> bool:
        return any(name in _BREAKING and (name != "caller" or program_of(self.sent)) for name in self.lost)

    @property
    def verdict(self) -> str:
        if self.back is None:
            return "dropped"
        parts = [
            f"{verb} {', '.join(keys)}" for verb, keys in (("loses", self.lost), ("changes", self.changed)) if keys
        ]
        return "; ".join(parts) or "kept whole"


@dataclass(frozen=True)
class Side:
    name: str
    fates: list[Fate]
    """One for each item of the response."""
    answers: list[Fate]
    """One for each call: the output that is due, and the one that this side sends."""

    def _losses(self) -> tuple[list[str], list[str]]:
        """Those that break a program, and the others."""
        every = self.fates + self.answers
        grave = list(dict.fromkeys(fate.lost[0] for fate in every if fate.breaks))
        slight = dict.fromkeys(name for fate in every for name in fate.lost if name not in grave)
        places = [fate.place for fate in self.fates if fate.back]
        rewritten = dict.fromkeys(f"the exact {key}" for fate in every for key in fate.changed if key in fate.sent)
        return grave, [*slight, *rewritten, *["the order"] * (places != sorted(places))]

    @property
    def headline(self) -> str:
        grave, slight = self._losses()
        return f"loses {_listed(grave) or _listed(slight) or 'nothing'}"

    @property
    def summary(self) -> str:
        grave, slight = self._losses()
        return f"{self.name} {self.headline}." + (f" It also loses {_listed(slight)}." if grave and slight else "")


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


@dataclass(frozen=True)
class Comparison:
    output: list[Json]
    sides: tuple[Side, Side]


def compare(response: object) -> Comparison:
    items = responses.parse_output(response)
    output = output_of(response)
    due = responses.to_input(item.result("…") for item in items if isinstance(item, Call))
    kept = today.parse_output(response)
    sent = today.to_input([*kept, *(item.result("…") for item in kept if isinstance(item, Call))])
    pairs = zip(output + due, responses.to_input(items) + due, strict=True)
    fixed = [Fate(item, back, place) for place, (item, back) in enumerate(pairs)]

    places = {_key(item): place for place, item in enumerate(sent)}
    old = []
    for item in output + due:
        place = places.get(_key(item))
        if place is None or (item["type"] == "message" and not text_of(item["content"]).strip()):
            old.append(Fate(item, None))
        else:
            old.append(Fate(item, sent[place], place))
    count = len(output)
    return Comparison(
        output,
        (Side("Today's parser", old[:count], old[count:]), Side("The fixed parser", fixed[:count], fixed[count:])),
    )


def _key(item: Json) -> str:
    """Today's parser pours all messages into one."""
    return "message" if item["type"] == "message" else f"{item['type']} {key_of(item)}"
