"""`ptc-lab recipe`: list the example agents, or print one."""

from typing import TYPE_CHECKING

import click

from ..wire.errors import PTCError

if TYPE_CHECKING:
    from ..recipes import Recipe


@click.command("recipe")
@click.argument("name", required=False)
def command(*, name: str | None) -> None:
    """Print an example agent that works with PTC in your framework.

    A recipe is one file with a small agent. It shows where that framework takes the repair, which is the HTTP client
    or proxy that puts back the programs that an agent drops. The file's first lines say what to install, and how to
    test it.

    Without NAME, this lists the recipes.

    \b
    Examples:
      ptc-lab recipe
      ptc-lab recipe pydantic-ai > agent.py
    """
    from ..recipes import load_catalog

    recipes = {recipe.command_name: recipe for recipe in load_catalog()}
    if name is None:
        for recipe in recipes.values():
            click.echo(_format_row(recipe))
        return
    if name not in recipes:
        raise PTCError(f"no recipe is named {name!r}; there are: {', '.join(recipes)}")
    click.echo(recipes[name].source_with_instructions(), nl=False)


def _format_row(recipe: "Recipe") -> str:
    if recipe.uses_proxy:
        repair = "ptc-lab proxy"
    else:
        repair = "an HTTP client"
    return f"{recipe.command_name:<22}{recipe.language:<12}repaired by {repair}"
