"""The table of rules. Each holds its detection beside its text, so a new rule is one entry and one line here."""

import re

from ..rule import Rule
from . import advice, items, pairs, programs, runs, schemas, search

# In the order in which they apply. It fits the recorded requests that hold several faults: ids, then JSON outputs,
# then a dropped program, and only then caller and fingerprint.
_TABLE = (
    items.unknown_previous_response,
    items.not_stored,
    items.unknown_field,
    items.missing_field,
    items.too_long,
    schemas.strict_schema,
    schemas.async_tool,
    items.program_id,
    items.duplicate,
    search.search_tool_missing,
    search.nothing_deferred,
    pairs.output_not_json,
    pairs.output_without_call,
    pairs.call_without_output,
    pairs.approval_unanswered,
    pairs.search_unanswered,
    pairs.chat_unpaired,
    items.namespace_dropped,
    items.reasoning_stranded,
    items.reasoning_dropped,
    programs.program_dropped,
    programs.program_and_caller_dropped,
    programs.caller_lost,
    programs.program_changed,
    programs.reordered,
    programs.message_inserted,
    programs.tools_omitted,
    advice.hosted_tool_unused,
    advice.hosted_tool_missing,
    advice.reasoning_details_lost,
    advice.detail_lost,
    runs.started_over,
    runs.request_failed,
    runs.response_incomplete,
    runs.program_incomplete,
    runs.stopped_early,
    runs.record_damaged,
)

RULES = {rule.id: rule for rule in _TABLE}


def rule_behind(message: str) -> Rule | None:
    """The rule that an error message enforces, known by the real API's wording or by the stand-in's."""
    for rule in _TABLE:
        # Reports of the real wording stop at different points, so only its longest fixed stretch has to match.
        fixed = re.split(r"\{\w+\}", rule.wording or "")
        if f"rule {rule.id}:" in message or (rule.wording and max(fixed, key=len).strip(" '.:") in message):
            return rule
    return None
