"""`ptc-lab test`: run the user's agent against the stand-in, and report whether it handles programs."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..wire.errors import PTCError
from ._inputs import PATH, read_programmatic_options

if TYPE_CHECKING:
    from ..conformance_suite.runner import ConformanceRun

EXIT_CASE_FAILED = 1


# Everything after the first word of the agent's command belongs to that command, even if it looks like an option.
@click.command("test", context_settings={"allow_interspersed_args": False})
@click.argument("agent_command", metavar="-- COMMAND...", nargs=-1, required=True)
@click.option(
    "--call",
    "calls",
    multiple=True,
    required=True,
    metavar="NAME(JSON)",
    help="One of your agent's tools, with the arguments to call it with. Repeat the option for more calls.",
)
@click.option(
    "--repair",
    is_flag=True,
    help="Test the agent behind `ptc-lab proxy`, which turns PTC on and puts back what the agent drops. "
    "It works only over HTTP.",
)
@click.option(
    "--programmatic",
    multiple=True,
    metavar="NAME=SCHEMA.json",
    help="With --repair, give a tool a file with the JSON Schema of its result. Without one, programs receive the "
    "result as a string. Repeat the option for each tool.",
)
@click.option(
    "--case",
    "case_names",
    multiple=True,
    metavar="NAME",
    help="Run only this case: one, several, batch, late, failing, reconnect or long. Repeat the option for more. "
    "The case long makes 30 calls, and runs only if you name it.",
)
@click.option(
    "--answer",
    metavar="TEXT",
    help="The final message that the model gives your agent. Use this if your agent rejects the default one.",
)
@click.option(
    "--timeout",
    type=float,
    metavar="SECONDS",
    default=60,
    show_default=True,
    help="How long the agent may take for one case.",
)
@click.option(
    "--record",
    type=PATH,
    help="Append the traffic, after any repair, to this file for `ptc-lab check`. "
    "That reports the program of the case `failing` as incomplete, which is on purpose.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON. Progress goes to standard error.")
def command(
    *,
    agent_command: tuple[str, ...],
    calls: tuple[str, ...],
    repair: bool,
    programmatic: tuple[str, ...],
    case_names: tuple[str, ...],
    answer: str | None,
    timeout: float,
    record: Path | None,
    as_json: bool,
) -> None:
    """Test whether your agent handles PTC. It needs no API key.

    COMMAND starts your agent, which may be in any language. The agent must take its base URL from OPENAI_BASE_URL, do
    one task, and exit.

    The test runs the agent five times against the stand-in, a local imitation of OpenAI's API. In each run, or case,
    the model writes a different program that makes the calls that you name with --call. Your tools really run, so
    choose harmless calls. If a case fails, the report says why, and how to fix it.

    An agent that uses a WebSocket gets a sixth case, reconnect, in which the socket closes while a program waits.

    \b
    Examples:
      ptc-lab test --call 'get_ticket({"id": "T1"})' -- python my_agent.py
      # Would the agent pass behind the proxy, with no change to its code?
      ptc-lab test --call 'get_ticket({"id": "T1"})' --repair -- node agent.js

    \b
    Exit codes:
      0  Every case passed.
      1  A case failed.
      2  The test could not run, or you interrupted it.
    """
    from ..conformance_suite.agents import command_runner
    from ..conformance_suite.cases import plan_cases, plan_socket_cases
    from ..conformance_suite.runner import ConformanceRun

    runner = command_runner(agent_command)
    cases = plan_cases(calls, case_names)
    tools = read_programmatic_options(programmatic)
    run = ConformanceRun(
        runner,
        cases,
        socket_cases=plan_socket_cases(calls, case_names),
        repair=repair,
        programmatic=tools.schemas,
        schema_files=tools.schema_files,
        timeout=timeout,
        record=record,
        answer=answer,
    )
    _run_cases(run, progress_to_stderr=as_json)

    if as_json:
        click.echo(json.dumps(run.report.to_dict(), indent=2))
    else:
        click.echo()
        click.echo(run.report.diagnosis("--repair"))
    if not run.report.ok:
        sys.exit(EXIT_CASE_FAILED)


def _run_cases(run: "ConformanceRun", *, progress_to_stderr: bool) -> None:
    """Run each case, and print its row of the table as it goes."""
    from ..conformance_suite.report import TABLE_HEADING, introduction, row_end, row_start

    click.echo(f"{introduction(run.report.plan, run.socket_cases)}\n\n{TABLE_HEADING}", err=progress_to_stderr)
    try:
        for case in run.cases():
            click.echo(row_start(case), nl=False, err=progress_to_stderr)
            verdict = run.run_case(case)
            click.echo(row_end(verdict), err=progress_to_stderr)
    except KeyboardInterrupt:
        click.echo(err=True)  # ends the unfinished row
        raise PTCError("the test was interrupted, and the agent was stopped") from None
