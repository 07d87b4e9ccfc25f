"""The table of all rules.

Each rule is defined in the module for its subject, with its texts above the function that detects it. A rule takes
effect once it is listed here. docs/adding-a-rule.md has the steps.
"""

import re

from ..rule import Rule
from . import (
    calls_and_outputs,
    changed_programs,
    dropped_programs,
    items,
    lengths,
    multi_agent,
    namespaces,
    reasoning,
    runs,
    schemas,
    storage,
    tool_search,
    waiting_programs,
    warnings,
)

# The order matters. A loss belongs to the first rule that reports it, and the stand-in refuses a request with the
# first rule's error. This order fits the recorded requests that have several mistakes: the API checks ids, then JSON
# outputs, then whether the program is there, and only then `caller` and the fingerprint.
_RULES_IN_ORDER = (
    # The API refuses the request before it tries to resume a program.
    storage.unknown_previous_response,
    storage.item_not_stored,
    items.unknown_field,
    items.missing_field,
    lengths.too_long,
    schemas.strict_schema,
    schemas.async_tool_in_program,
    multi_agent.multi_agent_unsupported,
    multi_agent.multi_agent_async_tool,
    multi_agent.multi_agent_call_answered,
    items.program_id,
    items.duplicate_item,
    tool_search.search_tool_missing,
    tool_search.nothing_deferred,
    calls_and_outputs.output_not_json,
    calls_and_outputs.output_without_call,
    calls_and_outputs.call_without_output,
    calls_and_outputs.approval_unanswered,
    calls_and_outputs.search_unanswered,
    calls_and_outputs.chat_unpaired,
    namespaces.namespace_dropped,
    reasoning.reasoning_stranded,
    reasoning.reasoning_dropped,
    # A program cannot resume.
    dropped_programs.program_dropped,
    dropped_programs.program_and_caller_dropped,
    dropped_programs.caller_lost,
    changed_programs.program_changed,
    changed_programs.reordered,
    waiting_programs.message_inserted,
    waiting_programs.tools_omitted,
    # The request is accepted.
    multi_agent.subagent_lost,
    warnings.hosted_tool_unused,
    warnings.hosted_tool_missing,
    warnings.reasoning_details_lost,
    warnings.detail_lost,  # reports every difference that is left, so it must be the last rule with a detector
    # The checker applies these to a whole run.
    runs.started_over,
    runs.request_failed,
    runs.response_incomplete,
    runs.program_incomplete,
    runs.stopped_early,
    runs.record_damaged,
)

RULES = {rule.id: rule for rule in _RULES_IN_ORDER}
"""Every rule by its id, in the order in which the rules apply."""


def rule_for_error_message(message: str) -> Rule | None:
    """Return the rule that an error message is about, or None. The message may be the real API's or the stand-in's."""
    for rule in RULES.values():
        if f"rule {rule.id}:" in message:
            return rule
        if rule.api_message and _longest_fixed_text(rule.api_message) in message:
            return rule
    return None


def _longest_fixed_text(template: str) -> str:
    """Return the longest text between a message's placeholders.

    Only this text has to match, because reports of the real API's messages quote more or less of them.
    """
    fixed_texts = re.split(r"\{\w+\}", template)
    return max(fixed_texts, key=len).strip(" '.:")
