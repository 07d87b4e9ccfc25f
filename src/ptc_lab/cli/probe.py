"""`ptc-lab probe`: check PTC Lab's assumptions against a real endpoint."""

import sys
from pathlib import Path

import click

from ..wire.errors import PTCError
from ._inputs import PATH
from ._terminal import confirm, print_lines

EXIT_INTERRUPTED = 130


@click.command("probe")
@click.option("--base-url", required=True, metavar="URL", help="The API to probe, such as https://api.openai.com/v1.")
@click.option("--model", required=True, metavar="NAME", help="The model to use. It must support PTC.")
@click.option(
    "--out",
    type=PATH,
    default="ptc-probe.jsonl",
    show_default=True,
    help="The file to save the requests and responses in. It must not exist yet.",
)
@click.option(
    "--timeout",
    type=click.IntRange(1, 3600),
    metavar="SECONDS",
    default=120,
    show_default=True,
    help="How long one request may take.",
)
@click.option("--yes", is_flag=True, help="Send the requests without asking first.")
def command(*, base_url: str, model: str, out: Path, timeout: int, yes: bool) -> None:
    """Check PTC Lab's assumptions on a real API, which may cost money.

    For some mistakes, such as a changed program, nobody has published how the API reacts, so PTC Lab has to assume.
    This command makes each of those mistakes on purpose, and prints the expected reaction beside the observed one.
    It does not test your agent: for that, use `ptc-lab test`.

    It uses the key in OPENAI_API_KEY. Before it sends anything, it says how many requests it may send, and asks you.

    \b
    Example:
      ptc-lab probe --base-url https://api.openai.com/v1 --model gpt-5.6-sol

    \b
    Exit codes:
      0    The API did everything as expected.
      1    The API did something else at least once.
      2    The input was wrong, or you did not agree to send the requests.
      3    Nothing differed, but a result was unclear, or the API was only
           PTC Lab's own imitation (`ptc-lab serve`).
      130  You interrupted it.
    """
    from ..probe import ProbedEndpoint, ProbeSession, terminal

    endpoint = ProbedEndpoint(base_url, model, timeout=timeout)
    session = ProbeSession(endpoint, out)
    print_lines(terminal.cost_warning(session))
    if not yes and not confirm("Send the requests?"):
        raise PTCError("nothing was sent. To send the requests, answer yes in a terminal, or pass --yes")

    try:
        print_lines(terminal.results_table(session.run()))
        exit_code = session.exit_code
    except KeyboardInterrupt:
        exit_code = EXIT_INTERRUPTED
    print_lines(terminal.summary(session))
    sys.exit(exit_code)
