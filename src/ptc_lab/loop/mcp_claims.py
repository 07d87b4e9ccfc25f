"""Keeps MCP calls from running twice when a saved state is resumed twice.

Before a request that can run them, `resume` claims a key in the journal. Only the first caller wins the key, and the
others raise ResumeConflictError.
"""

from collections.abc import Callable
from functools import partial

from ..wire.errors import ResumeConflictError
from .journal import MCP_CONFLICT, key_of_mcp_request
from .mcp import may_call_without_asking, unsent_mcp_decisions
from .state import State
from .steps import Claim


class McpClaims:
    """The claims of one call to `run` or `resume`. `on_claimed` is called once a claim of `for_next_request` is won."""

    def __init__(self, *, is_resumed: bool, on_claimed: Callable[[], None]) -> None:
        self._is_resumed = is_resumed
        self._on_claimed = on_claimed
        self._has_looked = False
        """Whether we have checked, before running any tool, that no other resume holds the claim."""
        self._has_won = False
        self._first_key: str | None = None
        """The key of our first request, once that is under way. Every resume of a state has the same one."""

    def for_next_request(self, state: State, *, tools_run_first: bool) -> Claim | None:
        """Return the claim that the next request needs, if it could repeat the MCP calls of another resume."""
        if tools_run_first and self._has_looked:
            return None
        is_first_request_of_resume = self._is_resumed and self._first_key is None
        if not unsent_mcp_decisions(state) and not (is_first_request_of_resume and may_call_without_asking(state)):
            return None
        key = _key(state, tools_run_first=tools_run_first)
        if tools_run_first:
            # Only check that no other resume holds the claim. We take it after our own tools have finished, so that a
            # crash in one of them leaves the state resumable.
            self._has_looked = True
            return Claim(key, partial(_refuse_unless_ours, state), check_only=True)
        return Claim(key, partial(self._conclude, state))

    def note_request(self, state: State) -> None:
        """Note that a request comes next. Call this before the state's outputs are moved to its history."""
        if self._first_key is None:
            self._first_key = _key(state, tools_run_first=False)

    def for_late_server(self, state: State) -> Claim | None:
        """Return the claim for a request that can run MCP calls, if this resume has needed none so far.

        That happens if a tool search or `before_request` adds the server only now.
        """
        if not self._is_resumed or self._has_won or self._first_key is None:
            return None
        return Claim(self._first_key, partial(self._conclude_late, state))

    def _conclude(self, state: State, is_ours: bool) -> None:
        _refuse_unless_ours(state, is_ours)
        self._has_won = True
        self._on_claimed()

    def _conclude_late(self, state: State, is_ours: bool) -> None:
        # The request already counts as in flight. So after a refusal, the error's state needs `allow_mcp_repeats`.
        _refuse_unless_ours(state, is_ours)
        self._has_won = True


def _key(state: State, *, tools_run_first: bool) -> str:
    return key_of_mcp_request(state, follows_calls=tools_run_first or bool(state.started or state.from_user))


def _refuse_unless_ours(state: State, is_ours: bool) -> None:
    if not is_ours:
        state.mcp_attempt_is_taken = True
        raise ResumeConflictError(MCP_CONFLICT)
