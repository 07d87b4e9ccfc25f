"""The table of rules. Each holds its detection beside its text, so a new rule is one entry and one line here."""

import re

from ..rule import Rule
from . import calls_and_outputs, items, programs, runs, schemas, tool_search, warnings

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
    tool_search.search_tool_missing,
    tool_search.nothing_deferred,
    calls_and_outputs.output_not_json,
    calls_and_outputs.output_without_call,
    calls_and_outputs.call_without_output,
    calls_and_outputs.approval_unanswered,
    calls_and_outputs.search_unanswered,
    calls_and_outputs.chat_unpaired,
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
    warnings.hosted_tool_unused,
    warnings.hosted_tool_missing,
    warnings.reasoning_details_lost,
    warnings.detail_lost,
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
