"""`ptc-lab site`: build the course as a static website."""

from pathlib import Path

import click

from ._inputs import PATH
from ._terminal import print_line


@click.command("site")
@click.option("--out", type=PATH, default="_site", show_default=True, help="The folder to write the site to.")
@click.option(
    "--lessons", type=PATH, help="Build the notebooks in this folder, such as your copy from `ptc-lab learn`."
)
@click.option(
    "--url",
    metavar="URL",
    help="The address at which you will publish the site. With it, a shared link shows a preview image.",
)
@click.option("--repo", metavar="URL", help="The address of the repository. The pages give it for getting the code.")
@click.option("--open", "open_browser", is_flag=True, help="Open the site in your browser when it is built.")
def command(*, out: Path, lessons: Path | None, url: str | None, repo: str | None, open_browser: bool) -> None:
    """Build the course as a website that you can read or publish.

    The site is a folder of plain files. Open it from disk, or copy it to any static host. The first build downloads
    the Python that runs in the pages.

    \b
    Examples:
      ptc-lab site --open
      ptc-lab site --out public --url https://example.com/ptc/
    """
    import webbrowser

    from ..publish import build

    home_page = build(out, lessons, url=url, repo=repo, log=print_line)
    home_url = home_page.resolve().as_uri()
    click.echo(f"Built {home_url}")
    if open_browser:
        webbrowser.open(home_url)
