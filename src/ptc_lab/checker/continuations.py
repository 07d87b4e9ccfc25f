"""Find the requests that go on from a waiting program without quoting any of its ids."""

from collections import deque

from ..contract import RULES, Violation
from ..contract.losses import Missing
from ..wire.kinds import CALLS, has_program, owning_program, spelled
from .analysis import Run, Visit, Walk

REACH = 64
"""How many abandoned programs back a request is looked up: that many conversations may run at once."""


def adopt_orphans(walk: Walk) -> None:
    """Give each such request its parent, and the loss of the program. This needs the whole file: until its end, a
    waiting program may yet be continued by its ids."""
    unfinished = {run.call_id: run for run in walk.runs if run.end is None}
    if not unfinished:
        return
    abandoned: deque[tuple[Visit, Run]] = deque(maxlen=REACH)
    moved: dict[int, int] = {}
    for visit in walk.visits:
        if (visit.foreign_calls or has_program(visit.output)) and not _waits(visit.parent, unfinished):
            for last, run in reversed(abandoned):
                if _goes_on_from(visit, last, run, unfinished):
                    abandoned.remove((last, run))
                    moved[visit.conversation] = last.conversation
                    _adopt(visit, last, run)
                    break
        visit.conversation = moved.get(visit.conversation, visit.conversation)
        if not visit.continued and (waiting := _waits(visit, unfinished)):
            abandoned.append((visit, waiting))


def _waits(visit: Visit | None, unfinished: dict[str, Run]) -> Run | None:
    owners = [owning_program(item) for item in visit.output] if visit else []
    return next((unfinished[owner] for owner in reversed(owners) if owner in unfinished), None)


def _calls(visit: Visit) -> set[str]:
    return {spelled(item) for item in visit.output if item.get("type") in CALLS}


def _goes_on_from(visit: Visit, last: Visit, run: Run, unfinished: dict[str, Run]) -> bool:
    if visit.source.file != last.source.file and not visit.source.loose:
        return False
    if visit.parent and visit.parent.conversation != last.conversation:
        return False
    if _calls(last).intersection(visit.foreign_calls):
        return True  # the same call, under an id of the client's own
    if not has_program(visit.output):
        return False
    task = run.start.task
    if task and visit.said != run.start.said and any(task in text for text in visit.said):
        return True  # the same task, with more said
    # The same request again, or one that shares nothing. If its program is then answered, it is a new run of an agent
    # that had died. If that one is abandoned too, the agent is going round.
    return not visit.continued and bool(_waits(visit, unfinished)) and bool(_calls(visit) & _calls(run.start))


def _adopt(visit: Visit, last: Visit, run: Run) -> None:
    visit.parent, last.continued = last, True
    visit.task = run.start.task or visit.task
    if not visit.dropped:
        visit.repeats = visit.said == run.start.said and not visit.foreign_calls
        program = {"type": "program", "call_id": run.call_id}
        loss = Missing(item=program, at=0, program=run.call_id, turn=run.start.turn)
        visit.violations.insert(0, Violation(RULES["program-and-caller-dropped"], loss))
        visit.marks.insert(0, loss.mark)
    visit.dropped.add(run.call_id)
