"""Install each framework, run it against the stand-in, and write results.json."""

import argparse
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from functools import cache
from pathlib import Path

import parity
from environments import HERE, Failure, install, package_of, starter
from runs import FIELDS, MODES, SETUPS, Json, drive, flows_of, sample

from ptc_lab.recipes import CALLS, Recipe, catalog

RESULTS = HERE / "results.json"
CATALOG = catalog()


def names_of(recipe: Recipe) -> set[str]:
    return {recipe.key, package_of(recipe.install[0])}


def measure(recipe: Recipe, environment: Path, version: str) -> Json:
    row: Json = {"name": recipe.name, "version": version, "date": date.today().isoformat()}
    row |= {"recipe": recipe.key, "loop": recipe.loop, "line": recipe.line}
    with starter(environment, recipe.path) as start:
        for setup in SETUPS:
            runs = row[setup] = {
                flow: {mode: drive(start, recipe, setup, flow, mode) for mode in MODES} for flow in flows_of(recipe)
            }
            failed = [f"{flow} ({mode})" for flow in runs for mode, run in runs[flow].items() if run["failed"]]
            print(f"{recipe.name:<24}{setup:<15}{'fails: ' + ', '.join(failed) if failed else 'finishes'}", flush=True)
            if failed and setup != "as_is" and not recipe.limit:
                raise Failure(f"{recipe.name} does not finish with the repair. Fix that, or give the row a `limit`.")
        return row | {"limit": recipe.limit, "sample": sample(start)}


def update(chosen: list[Recipe], *, latest: bool) -> list[str]:
    """Replace the chosen rows, once all of them are measured. Returns where `today` differs from OpenHands."""
    before = json.loads(RESULTS.read_text(encoding="utf-8")) if RESULTS.exists() else {"rows": []}
    rows = {row["name"]: row for row in before["rows"]}
    match, differences = before.get("today_matches_openhands"), list[str]()
    install_once = cache(install)
    installed = {
        each.name: install_once(tuple(each.install), each.python, npm=each.language != "python", latest=latest)
        for each in chosen
    }
    with ThreadPoolExecutor(2) as pool:
        rows |= {row["name"]: row for row in pool.map(lambda each: measure(each, *installed[each.name]), chosen)}
    if "openhands-sdk" in installed:
        environment, version = installed["openhands-sdk"]
        cases, differences = parity.compare(environment)
        match = {"version": version, "date": date.today().isoformat(), "cases": cases, "matches": not differences}
        print(f"ptc_lab.today matches OpenHands in {cases - len(differences)} of {cases} cases")
    ordered = [rows[each.name] for each in CATALOG if each.name in rows]
    results = {"calls": CALLS, "fields": FIELDS, "today_matches_openhands": match, "rows": ordered}
    RESULTS.write_text(json.dumps(results, indent=1) + "\n", encoding="utf-8", newline="\n")
    return differences


def main(arguments: list[str] | None = None) -> None:
    known = sorted({name for each in CATALOG for name in names_of(each)})
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"update only these rows: {', '.join(known)}")
    parser.add_argument("--latest", action="store_true", help="install the newest releases, not the pinned ones")
    options = parser.parse_args(arguments)
    if unknown := set(options.names) - set(known):
        parser.error(f"no framework is named {min(unknown)!r}; there are: {', '.join(known)}")
    chosen = [each for each in CATALOG if not options.names or names_of(each) & set(options.names)]
    try:
        differences = update(chosen, latest=options.latest)
    except Failure as failure:
        sys.exit(f"{failure}\n{RESULTS.name} is unchanged.")
    if differences:
        sys.exit("\n\n".join([*differences[:3], "ptc_lab.today does not match OpenHands."]))


if __name__ == "__main__":
    main()
