"""Withholds a response in which the model starts its task over, although a program of the current turn waits."""

from ..wire.json_values import Json
from ..wire.kinds import owning_program_id, pending_items
from . import errors
from .errors import RepairError
from .history import History
from .plan import Plan


class RestartGuard:
    """Checks the responses to one request of the agent's."""

    def __init__(self, plan: Plan, history: History, *, was_repaired: bool) -> None:
        self._error: RepairError | None = None
        """What to raise if the model writes a new program. It is None if that would repeat no work."""
        self.expects_program = False
        """Whether a program certainly waits, so that the model may not call a tool directly either."""

        run = plan.waiting_run
        if plan.doubtful_call:
            self._error = errors.forgotten_program(plan.doubtful_call)
        # We do not check a request that needed no repair, since the agent dropped nothing. Nor do we check after a new
        # message from the user, since that may be a new task.
        elif run is not None and was_repaired and not history.has_user_message_after(run.last_index):
            self._error = errors.program_started_over(min(run.waiting_programs))
            self.expects_program = True

    def check(self, output: list[Json]) -> None:
        """Raise RepairError if a response's items show that the model is starting over."""
        if self._error is None:
            return
        for item in output:
            if item.get("type") == "program":
                raise self._error
            if owning_program_id(item):
                self._error = None  # the waiting program went on, so whatever follows is new work
                self.expects_program = False
                return
        if self.expects_program and pending_items(output):
            raise self._error
