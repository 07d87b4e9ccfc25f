"""The `ptc-lab` command. Each subcommand imports what it needs, so that none waits for the others' libraries."""

import gc
import json
import logging
import os
import re
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import click

from .report.terminal import comparison_text, findings_text, printable
from .wire.errors import PTCError
from .wire.json_values import Json

_PATH = click.Path(path_type=Path)


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (PTCError, OSError) as error:
            cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else error
            click.echo(f"ptc-lab: {printable(str(cause))}", err=True)
            ctx.exit(2)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="ptc-lab")
def main() -> None:
    """Learn Programmatic Tool Calling, and find out whether your agent breaks it."""


def _load(name: str) -> tuple[str, bytes]:
    from .transcript.bodies import MAX_BYTES
    from .transcript.read import load

    return _title(name), sys.stdin.buffer.read(MAX_BYTES + 1) if name == "-" else load(name)


def _say(text: str) -> None:
    click.echo(printable(text))


def _title(name: str) -> str:
    return "standard input" if name == "-" else name


@contextmanager
def _collector_paused() -> Iterator[None]:
    """JSON has no cycles, yet looking for them in a large transcript takes longer than reading it."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def _until_interrupted() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        while True:
            time.sleep(3600)


@main.command()
@click.option("--upstream", required=True, metavar="URL", help="The agent's own base URL: https://api.openai.com/v1.")
@click.option("--port", type=click.IntRange(0, 65535), default=8766, show_default=True, help="0 takes a free one.")
@click.option(
    "--programmatic",
    multiple=True,
    metavar="NAME[=SCHEMA.json]",
    help="A tool that programs may call, and optionally a file with the JSON Schema of its result. Repeat it for more.",
)
@click.option("--state", metavar="FILE|URL", help="A SQLite file or a redis:// URL in which to remember programs.")
@click.option("--owner", metavar="NAME", help="Keep one memory under this name, whichever API key a request has.")
@click.option("--record", type=_PATH, help="Append each repaired exchange to this transcript.")
def proxy(
    upstream: str, port: int, programmatic: tuple[str, ...], state: str | None, owner: str | None, record: Path | None
) -> None:
    """Put back what any agent drops of a program, on the way to the API.

    \b
    It listens on 127.0.0.1 only, and passes the agent's own key on.
    Limits: 64 MB a request, 15 minutes of silence, no WebSockets.
    It remembers a program for 30 days, or without --state until it stops.
    """
    from .http.proxy import serve
    from .http.proxy_log import log_to_stderr

    if owner is not None and not owner.strip():
        raise PTCError("--owner: expected a name that is not empty")
    schemas = _read_programmatic_options(programmatic)
    log_to_stderr()
    with serve(upstream, schemas, state, record, port, owner=owner) as url:
        click.echo(f"PTC Lab proxy at {url}. Give that to your agent as its base URL. Ctrl-C stops it.")
        _until_interrupted()


def _read_programmatic_options(options: tuple[str, ...]) -> dict[str, Json | None]:
    """Read each NAME or NAME=SCHEMA.json, and return the schema of each name."""
    from .repair.enable_ptc import read_json_schema
    from .transcript.bodies import text_of

    schemas: dict[str, Json | None] = {}
    for option in options:
        name, has_schema, file = option.partition("=")
        if not re.fullmatch(r"[\w.-]+", name) or (has_schema and not file):
            raise PTCError(f"--programmatic {option}: expected NAME or NAME=SCHEMA.json. Repeat it for each tool")
        if not has_schema:
            schemas.setdefault(name, None)
            continue
        text = text_of(_load(os.path.expanduser(file))[1], file)  # noqa: PTH111 (a shell leaves a ~ after "=" alone)
        try:
            schema = json.loads(text)
            if not isinstance(schema, dict):
                raise ValueError('expected a JSON Schema, such as {"type": "object"}')
            schemas[name] = read_json_schema(schema, "schema")
        except (ValueError, RecursionError) as error:
            raise PTCError(f"{file}: {error}") from None
    return schemas


@main.command()
@click.option("--out", type=_PATH, default="_site", show_default=True, help="Where to write the site.")
@click.option("--lessons", type=_PATH, help="Build your own copy of the notebooks, such as one that `learn` made.")
@click.option("--url", help="Where the site will be published. A shared link needs it to show the preview image.")
@click.option("--open", "show", is_flag=True, help="Open it in the browser.")
def site(out: Path, lessons: Path | None, url: str | None, show: bool) -> None:
    """Build the course as a static site."""
    import webbrowser

    from .publish import build

    home = build(out, lessons, url=url, say=_say).resolve().as_uri()
    click.echo(f"Built {home}")
    if show:
        webbrowser.open(home)


@main.command()
@click.argument("folder", type=_PATH, default="ptc-lessons")
@click.option("--open/--no-open", "show", default=True, help="Start marimo, on the first notebook.")
def learn(folder: Path, show: bool) -> None:
    """Copy the notebooks to FOLDER, or bring them up to date, and open the first. Your edits are kept."""
    from .publish.learn import copy_lessons
    from .publish.start_marimo import edit

    done = copy_lessons(folder)
    _say(f"The lessons are in {folder}.")
    for line in done or ["They are up to date."]:
        _say(f"  {line}")
    if show:
        sys.exit(edit(folder, _say))


@main.command()
@click.argument("name", required=False)
def recipe(name: str | None) -> None:
    """List the example agents, one for each framework, or print the one for NAME."""
    from .recipes import catalog

    recipes = {each.key: each for each in catalog()}
    if name is None:
        for key, each in recipes.items():
            click.echo(
                f"{key:<22}{each.language:<12}repaired by {'ptc-lab proxy' if each.proxied else 'an HTTP client'}"
            )
    elif name in recipes:
        click.echo(recipes[name].text(), nl=False)
    else:
        raise PTCError(f"no recipe is named {name!r}; there are: {', '.join(recipes)}")


@main.command()
@click.argument("file")
@click.option("--html", type=_PATH, help="Also write the figure, as one self-contained page.")
def compare(file: str, html: Path | None) -> None:
    """Put the response in FILE (or -) through today's parser, that of OpenHands, and the fixed one."""
    from .report.comparison import compare_file

    name, data = _load(file)
    notes: list[str] = []
    result = compare_file(name, data, notes)
    if html:
        from .report import html_reports

        html_reports.write(html, html_reports.comparison_page(result, name))
    for note in notes:
        _say(note)
    click.echo(comparison_text(result))


@main.command()
@click.argument("files", nargs=-1, required=True)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, for CI.")
@click.option("--html", type=_PATH, help="Also write the diagnosis and a diagram, as one self-contained page.")
@click.option("--no-program", is_flag=True, help="The traffic is not meant to have a program.")
def check(files: tuple[str, ...], as_json: bool, html: Path | None, no_program: bool) -> None:
    """Diagnose recorded traffic.

    \b
    Exit 0: a program ran, every program finished, and there is no error.
    Exit 1: errors.
    Exit 2: unreadable.
    Exit 3: no error, but PTC was not tested.
    """
    from . import checker
    from .transcript.read import read_bytes

    with _collector_paused():
        transcript = read_bytes(map(_load, files))
        findings = checker.check(transcript, no_program=no_program)
    if html:
        from .report import html_reports

        html_reports.write(html, html_reports.check_page(transcript, findings, [_title(each) for each in files]))
    if as_json:
        click.echo(json.dumps({**findings.to_dict(), "notes": transcript.notes}, indent=2))
    else:
        for note in transcript.notes:
            _say(note)
        click.echo(findings_text(findings))
    if not findings.ok:
        sys.exit(1 if findings.errors else 3)


@main.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True)
@click.option("--call", "calls", multiple=True, required=True, metavar="NAME(JSON)", help="A call that really runs.")
@click.option("--repair", is_flag=True, help="Put ptc-lab proxy in between, to see whether it would fix the agent.")
@click.option(
    "--programmatic",
    multiple=True,
    metavar="NAME=SCHEMA.json",
    help="With --repair: a file with the JSON Schema of a called tool's result. Repeat it for more.",
)
@click.option(
    "--case",
    "cases",
    multiple=True,
    metavar="NAME",
    help="Only this case: one, several, batch, late, failing, or long (30 pauses), which runs only if named.",
)
@click.option("--answer", metavar="TEXT", help="The final message, where the generated one will not do.")
@click.option("--timeout", type=float, default=60, show_default=True, help="Seconds for each case.")
@click.option("--record", type=_PATH, help="Append the stand-in's side of the traffic to this transcript.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, for CI. Progress goes to standard error.")
def test(
    command: tuple[str, ...],
    calls: tuple[str, ...],
    repair: bool,
    programmatic: tuple[str, ...],
    cases: tuple[str, ...],
    answer: str | None,
    timeout: float,
    record: Path | None,
    as_json: bool,
) -> None:
    """Run your agent against the stand-in, once for each case. --call and --case may be repeated.

    \b
    ptc-lab test --call 'get_ticket({"id": "T1"})' -- python my_agent.py

    \b
    Exit 0: every case finishes.
    Exit 1: one does not.
    Exit 2: the test could not run.
    """
    from .conformance_suite import Trial, agents
    from .conformance_suite.cases import plan
    from .conformance_suite.report import HEADING, cells, label, notice

    runner = agents.command(command)
    schema_files = {}
    for option in programmatic:
        name, _, file = option.partition("=")
        if file:
            schema_files[name] = file
    trial = Trial(
        runner,
        plan(calls, cases),
        repair=repair,
        programmatic=_read_programmatic_options(programmatic),
        schema_files=schema_files,
        timeout=timeout,
        record=record,
        answer=answer,
    )
    report = trial.report
    click.echo(f"{notice(report.plan)}\n\n{HEADING}", err=as_json)
    try:
        for case in report.plan:
            click.echo(label(case), nl=False, err=as_json)
            click.echo(cells(trial.run(case)), err=as_json)
    except KeyboardInterrupt:
        click.echo(err=True)
        raise PTCError("interrupted, and the agent was stopped") from None
    click.echo(json.dumps(report.to_dict(), indent=2) if as_json else f"\n{report.diagnosis('--repair')}")
    if not report.ok:
        sys.exit(1)


@main.command()
@click.option("--port", type=click.IntRange(0, 65535), default=8765, show_default=True, help="0 takes a free one.")
@click.option("--scenario", help="lowest (the default), dependent, order, failing or late.")
@click.option("--program", type=_PATH, help="A JavaScript file for the model to write, against your own tools.")
@click.option("--script", type=_PATH, help="A JSON list of steps for the model to take, against your own tools.")
@click.option("--record", type=_PATH, help="Append each exchange to this transcript.")
@click.option("--seed", type=int, help="Make ids and timestamps repeat.")
def serve(
    port: int, scenario: str | None, program: Path | None, script: Path | None, record: Path | None, seed: int | None
) -> None:
    """Run the stand-in API on 127.0.0.1."""
    from . import standin
    from .standin.scenarios import choose
    from .transcript.bodies import text_of

    code = None if program is None else text_of(_load(str(program))[1], str(program))
    if code is not None and not code.strip():
        raise PTCError(f"{program}: the file is empty")
    try:
        chosen = choose(scenario, code)
    except ValueError as error:
        raise PTCError(error) from None
    if script is not None:
        if scenario is not None or program is not None:
            raise PTCError("give only one of --scenario, --program and --script")
        text = text_of(_load(str(script))[1], str(script))
        try:
            if not isinstance(steps := json.loads(text), list):
                raise ValueError("expected a JSON list of steps")
            chosen = standin.script(*steps)
        except (ValueError, RecursionError) as error:
            raise PTCError(f"{script}: {error}") from None
    logging.basicConfig(format="%(message)s")
    logging.getLogger("ptc_lab.standin").setLevel(logging.INFO)
    with standin.serve(chosen, seed=seed, record=record, port=port) as url:
        click.echo(f"PTC Lab stand-in at {url} (not OpenAI: the model is scripted). Ctrl-C stops it.")
        if chosen.tools:
            click.echo(f"Scenario {chosen.name}: {chosen.task} Declare the tools: {', '.join(chosen.tools)}.")
        _until_interrupted()


@main.command()
@click.option("--base-url", required=True, metavar="URL", help="Such as https://api.openai.com/v1.")
@click.option("--model", required=True, metavar="NAME", help="A model that can write programs.")
@click.option("--out", type=_PATH, default="ptc-probe.jsonl", show_default=True, help="A new file for the transcript.")
@click.option("--timeout", type=click.IntRange(1, 3600), default=120, show_default=True, help="Seconds for a request.")
@click.option("--yes", is_flag=True, help="Send without asking.")
def probe(base_url: str, model: str, out: Path, timeout: int, yes: bool) -> None:
    """Try what PTC Lab only assumes on an endpoint, with OPENAI_API_KEY. This may cost money, so it asks first.

    \b
    Exit 0: all went as expected.
    Exit 1: the endpoint differs.
    Exit 2: bad input, or no consent.
    Exit 3: no difference, but something could not be told, or it was the stand-in.
    Exit 130: interrupted.
    """
    from .probe import Endpoint, Session, terminal

    session = Session(Endpoint(base_url, model, timeout), out)
    for line in terminal.plan(session):
        _say(line)
    if not yes and not _agrees("Send them?"):
        raise PTCError("nothing was sent. Answer yes in a terminal, or pass --yes")
    try:
        for line in terminal.table(session):
            _say(line)
        code = session.exit_code
    except KeyboardInterrupt:
        code = 130
    for line in terminal.summary(session):
        _say(line)
    sys.exit(code)


def _agrees(question: str) -> bool:
    try:
        return bool(sys.stdin and sys.stdin.isatty() and click.confirm(question))
    except click.Abort:
        return False
