"""Withholds a response in which the model starts its task over, since the program's tools would run twice."""

from ..wire.json_values import Json
from ..wire.kinds import calling_program_id, owning_program_id, pending_items
from . import errors
from .errors import RepairError
from .history import History
from .identity import name_and_arguments
from .plan import Plan


class RestartGuard:
    """Checks the responses to one request of the agent's."""

    def __init__(self, plan: Plan, history: History, *, was_repaired: bool) -> None:
        self._error: RepairError | None = None
        """What to raise if the model writes a new program. It is None if that would repeat no work."""
        self.expects_program = False
        """Whether a program certainly waits, so that the model may not call a tool directly either."""

        self._unknown_earlier_calls = {name_and_arguments(call) for call in plan.unknown_earlier_calls}

        run = plan.waiting_run
        if plan.error_if_not_direct:
            self._error = plan.error_if_not_direct
        # We do not check a request that needed no repair, since the agent dropped nothing. Nor do we check after a new
        # message from the user, since that may be a new task.
        elif run is not None and was_repaired and not history.has_user_message_after(run.last_index):
            self._error = errors.program_started_over(min(run.waiting_programs))
            self.expects_program = True

    def check(self, output: list[Json]) -> None:
        """Raise RepairError if a response's items show that the model is starting over."""
        self._refuse_repeat_of_unknown_call(output)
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

    def _refuse_repeat_of_unknown_call(self, output: list[Json]) -> None:
        if not self._unknown_earlier_calls:
            return
        for call in pending_items(output):
            if calling_program_id(call) and name_and_arguments(call) in self._unknown_earlier_calls:
                raise errors.unknown_call_repeated(call.get("name"))
