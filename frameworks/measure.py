"""Install each framework, test its recipe against the stand-in, and write the results to results.json.

Example: python dev.py frameworks litellm vercel-ai
"""

import argparse
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from functools import cache

import parity
from environments import HERE, Installation, MeasurementError, ScriptRunner, install, package_name, script_runner
from runs import FIELDS, MODES, Json, flows_of, measure_run, record_sample, setups_of

from ptc_lab.recipes import TEST_CALLS, Recipe, load_catalog

RESULTS = HERE / "results.json"
CATALOG = load_catalog()
_PARALLEL_RECIPES = 2
_MAX_DIFFERENCES_SHOWN = 3


def main(arguments: list[str] | None = None) -> None:
    """Measure the frameworks that the command line names. Exit with a message if anything goes wrong."""
    known_names = set()
    for recipe in CATALOG:
        known_names |= _names_of(recipe)
    name_list = ", ".join(sorted(known_names))

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"measure only these frameworks: {name_list}")
    parser.add_argument("--latest", action="store_true", help="install the newest releases, not the pinned ones")
    options = parser.parse_args(arguments)
    for name in options.names:
        if name not in known_names:
            parser.error(f"no framework is named {name!r}; there are: {name_list}")

    recipes = CATALOG
    if options.names:
        recipes = [recipe for recipe in CATALOG if _names_of(recipe).intersection(options.names)]
    try:
        differences = update_results(recipes, latest=options.latest)
    except MeasurementError as error:
        sys.exit(f"{error}\n{RESULTS.name} is unchanged.")
    if differences:
        examples = "\n\n".join(differences[:_MAX_DIFFERENCES_SHOWN])
        sys.exit(f"{examples}\n\nptc_lab.today does not match OpenHands.")


def update_results(recipes: list[Recipe], *, latest: bool) -> list[str]:
    """Measure the recipes, and replace their rows in results.json. Nothing is written unless all were measured.

    If openhands-sdk is among them, also compare it with `ptc_lab.today`, and return the differences.
    """
    previous = _read_results()
    rows = {row["name"]: row for row in previous["rows"]}
    installations = _install_all(recipes, latest=latest)
    with ThreadPoolExecutor(_PARALLEL_RECIPES) as pool:
        for row in pool.map(measure_recipe, recipes, installations.values()):
            rows[row["name"]] = row

    parity_entry = previous.get("today_matches_openhands")
    differences = []
    openhands = installations.get("openhands-sdk")
    if openhands:
        case_count, differences = parity.compare(openhands.folder)
        parity_entry = {
            "version": openhands.version,
            "date": date.today().isoformat(),
            "cases": case_count,
            "matches": not differences,
        }
        print(f"ptc_lab.today matches OpenHands in {case_count - len(differences)} of {case_count} cases")

    ordered_rows = [rows[recipe.name] for recipe in CATALOG if recipe.name in rows]
    results = {"calls": TEST_CALLS, "fields": FIELDS, "today_matches_openhands": parity_entry, "rows": ordered_rows}
    RESULTS.write_text(json.dumps(results, indent=1) + "\n", encoding="utf-8", newline="\n")
    return differences


def measure_recipe(recipe: Recipe, installation: Installation) -> Json:
    """Test one recipe in every setup, and return its row for results.json."""
    row: Json = {
        "name": recipe.name,
        "version": installation.version,
        "date": date.today().isoformat(),
        "recipe": recipe.command_name,
        "loop": recipe.loop,
        "line": recipe.line,
    }
    with script_runner(installation.folder, recipe.path) as run_script:
        for setup in setups_of(recipe):
            row[setup] = _measure_setup(run_script, recipe, setup)
        row["limit"] = recipe.limit
        row["sample"] = record_sample(run_script)
    return row


def _measure_setup(run_script: ScriptRunner, recipe: Recipe, setup: str) -> Json:
    """Test a recipe in each flow and mode of one setup, print a line of progress, and return the runs."""
    runs: Json = {}
    failed_runs = []
    for flow in flows_of(recipe):
        runs[flow] = {}
        for mode in MODES:
            run = measure_run(run_script, recipe, setup=setup, flow=flow, mode=mode)
            runs[flow][mode] = run
            if run["failed"]:
                failed_runs.append(f"{flow} ({mode})")

    status = "finishes"
    if failed_runs:
        status = f"fails: {', '.join(failed_runs)}"
    print(f"{recipe.name:<24}{setup:<17}{status}", flush=True)

    has_repair = setup in ("repaired", "as_is_proxied")
    if failed_runs and has_repair and not recipe.limit:
        raise MeasurementError(
            f"{recipe.name} does not finish with the repair. Fix that, or explain it with a `limit` in catalog.toml."
        )
    return runs


def _names_of(recipe: Recipe) -> set[str]:
    """Return the names that select a recipe on the command line: its own, and that of its package."""
    return {recipe.command_name, package_name(recipe.install[0])}


def _read_results() -> Json:
    if not RESULTS.exists():
        return {"rows": []}
    return json.loads(RESULTS.read_text(encoding="utf-8"))


def _install_all(recipes: list[Recipe], *, latest: bool) -> dict[str, Installation]:
    """Return each recipe's environment, by the recipe's name and in the same order."""
    install_once = cache(install)  # two recipes may share their requirements
    installations = {}
    for recipe in recipes:
        requirements = tuple(recipe.install)
        uses_npm = recipe.language != "python"
        installations[recipe.name] = install_once(requirements, recipe.python, npm=uses_npm, latest=latest)
    return installations


if __name__ == "__main__":
    main()
