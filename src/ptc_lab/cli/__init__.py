"""The `ptc-lab` command. Each subcommand has a module of the same name, and its docstring is its `--help`.

Every module here is imported whichever command runs. So a command imports its libraries inside its function, and
`ptc-lab check` does not wait for marimo or openai to load.
"""

from typing import Any

import click

from ..report.terminal import printable
from ..wire.errors import PTCError
from . import check, compare, learn, probe, proxy, recipe, serve, site, test

EXIT_COULD_NOT_RUN = 2


class _ErrorReportingGroup(click.Group):
    """A group of commands that reports bad input in one line, and not with a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        """Run the subcommand. If it raises an error that the user can fix, print that and exit."""
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click exits quietly when the reader of our output, such as `head`, has gone
        except (PTCError, OSError) as error:
            click.echo(f"ptc-lab: {printable(_describe_error(error))}", err=True)
            ctx.exit(EXIT_COULD_NOT_RUN)


def _describe_error(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)


@click.group(cls=_ErrorReportingGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="ptc-lab")
def main() -> None:
    """Learn OpenAI's Programmatic Tool Calling (PTC), and find out whether your agent breaks it.

    With PTC, the model writes a JavaScript program that calls your tools. Your agent must send that program back in
    each later request. Several agent frameworks drop it, and then the program cannot continue.

    Only `probe` needs an API key. For more about a command, run `ptc-lab COMMAND --help`.

    \b
    Examples:
      # Read the course.
      ptc-lab site --open
      # Test your agent. get_ticket stands for one of its tools.
      ptc-lab test --call 'get_ticket({"id": "T1"})' -- python my_agent.py
    """


main.add_command(check.command)
main.add_command(compare.command)
main.add_command(learn.command)
main.add_command(probe.command)
main.add_command(proxy.command)
main.add_command(recipe.command)
main.add_command(serve.command)
main.add_command(site.command)
main.add_command(test.command)
