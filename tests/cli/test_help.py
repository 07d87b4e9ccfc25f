"""Every `--help` has an example that is valid, and the quick commands import no heavy library."""

import re
import shlex

import click
import pytest
from support.processes import modules_loaded_by

from ptc_lab import run, standin
from ptc_lab.cli import main

HEAVY_MODULES = {"marimo", "openai", "httpx2", "jinja2", "jsonschema", "starlette", "uvicorn", "ptc_lab.standin"}


def examples_in(help_text):
    """Return the words after `ptc-lab` in each example command."""
    examples = re.split(r"Examples?:", help_text)[1].split("\n\n")[0].replace("\\\n", "")
    commands = re.findall(r"(?m)^ +ptc-lab ([^>\n]*)", examples)
    return [shlex.split(command) for command in commands]


@pytest.mark.parametrize("name", [None, *main.commands])
def test_each_help_has_an_example_that_the_command_accepts(cli, name):
    arguments = [name, "--help"] if name else ["--help"]
    examples = examples_in(cli(*arguments).output)
    assert examples
    for command_name, *options in examples:
        assert name in (None, command_name)
        main.commands[command_name].make_context(command_name, options)  # this only parses, and runs nothing


def test_each_option_is_explained():
    for command in main.commands.values():
        for parameter in command.params:
            if isinstance(parameter, click.Option):
                assert parameter.help, f"{command.name} {parameter.name}"


def test_the_list_of_commands_cuts_no_summary_short(cli):
    command_list = cli("--help", terminal_width=78).output.partition("Commands:")[2]
    assert len(command_list.strip().splitlines()) == len(main.commands)
    assert "..." not in command_list


def test_help_and_check_import_no_heavy_library(tmp_path):
    transcript = tmp_path / "run.jsonl"
    client = standin.client("order", record=transcript)
    run(client, model="any", input="Order 40 bolts.", tools=standin.Warehouse().tools())
    code = f"""
import contextlib, io
from ptc_lab.cli import main
with contextlib.redirect_stdout(io.StringIO()):
    main(["--help"], standalone_mode=False)
    for name in main.commands:
        main([name, "--help"], standalone_mode=False)
    main(["check", {str(transcript)!r}], standalone_mode=False)
"""
    loaded = modules_loaded_by(code)
    assert "ptc_lab.transcript.read" in loaded
    assert not HEAVY_MODULES & loaded
