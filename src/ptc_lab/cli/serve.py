"""`ptc-lab serve`: run the stand-in as a local server."""

import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..wire.errors import PTCError
from ._inputs import PATH, PORT, read_text
from ._terminal import wait_until_interrupted

if TYPE_CHECKING:
    from ..standin import Scenario


@click.command("serve")
@click.option("--port", type=PORT, default=8765, show_default=True, help="The port to listen on. 0 picks a free one.")
@click.option(
    "--scenario",
    metavar="NAME",
    help="A built-in task about a warehouse: lowest (the default), dependent, order, failing or late. The server "
    "prints the tools that your agent must declare for it.",
)
@click.option("--program", type=PATH, help="A JavaScript file. The model answers each task with this program.")
@click.option(
    "--script",
    type=PATH,
    help="A JSON file with a list of steps for the model to take, such as programs and direct calls. See "
    "docs/stand-in.md.",
)
@click.option("--record", type=PATH, help="Append the traffic to this file, for `ptc-lab check`.")
@click.option("--seed", type=int, help="Produce the same ids and timestamps in every run with this number.")
@click.option(
    "--drop-socket",
    is_flag=True,
    help="In WebSocket mode, close the socket each time a program pauses, to see whether your agent recovers.",
)
def command(
    *,
    port: int,
    scenario: str | None,
    program: Path | None,
    script: Path | None,
    record: Path | None,
    seed: int | None,
    drop_socket: bool,
) -> None:
    """Run a local imitation of OpenAI's API that supports PTC.

    This server is called the stand-in. It is not OpenAI: its model follows a script and ignores your prompt. Its
    programs really run, and call your agent's tools. It listens only on 127.0.0.1, and accepts any API key and model
    name. Choose what the model does with one of --scenario, --program and --script. It serves HTTP and WebSocket mode
    at the same address.

    To test an agent, `ptc-lab test` is easier, because it starts the stand-in for you.

    \b
    Example:
      echo 'text(await tools.get_ticket({id: "T1"}))' > program.js
      ptc-lab serve --program program.js --record run.jsonl
      # In another terminal:
      OPENAI_BASE_URL=http://127.0.0.1:8765/v1 python my_agent.py
    """
    from .. import standin

    selected = _select_scenario(name=scenario, program=program, script=script)

    # The stand-in's log explains each request that it refuses, and each program that starts over.
    logging.basicConfig(format="%(message)s")
    logging.getLogger("ptc_lab.standin").setLevel(logging.INFO)

    with standin.serve(selected, seed=seed, record=record, drop_socket=drop_socket, port=port) as url:
        click.echo(f"PTC Lab stand-in at {url} (not OpenAI: the model is scripted). Ctrl-C stops it.")
        if selected.tools:
            click.echo(f"The task of the scenario {selected.name} is: {selected.task}")
            click.echo(f"Your agent must declare these tools: {', '.join(selected.tools)}.")
        wait_until_interrupted()


def _select_scenario(*, name: str | None, program: Path | None, script: Path | None) -> "Scenario":
    """Return what the model will do, according to the one option that the user gave."""
    from ..standin.scenarios import choose_scenario

    if script is not None:
        if name is not None or program is not None:
            raise PTCError("give only one of --scenario, --program and --script")
        return _read_script(script)

    code = None
    if program is not None:
        code = read_text(str(program))
        if not code.strip():
            raise PTCError(f"{program}: the file is empty")
    try:
        return choose_scenario(name, code)
    except ValueError as error:
        raise PTCError(error) from None


def _read_script(path: Path) -> "Scenario":
    from .. import standin

    text = read_text(str(path))
    try:
        steps = json.loads(text)
        if not isinstance(steps, list):
            raise ValueError("expected a JSON list of steps")
        return standin.script(*steps)
    except (ValueError, RecursionError) as error:
        raise PTCError(f"{path}: {error}") from None
