"""Install each framework, run it against the stand-in, and write results.json."""

import argparse
import json
import sys
import tomllib
from datetime import date
from functools import cache
from pathlib import Path

import parity
from environments import HERE, Failure, install, package_of
from runs import SCENARIO, Json, drive

RESULTS = HERE / "results.json"
CATALOG: list[Json] = tomllib.loads((HERE / "catalog.toml").read_text(encoding="utf-8"))["framework"]


def names_of(framework: Json) -> set[str]:
    return {framework["name"], package_of(framework["install"][0])}


def both_ways(interpreter: Path, command: list[str], title: str, sample: Json | None = None) -> Json:
    runs = {}
    for mode in ("plain", "streamed"):
        run = runs[mode] = drive(
            interpreter, command, stream=mode == "streamed", sample=sample if mode == "plain" else None
        )
        outcome = run["outcome"] + (", by a 400 of our own" if run["ours"] else "")
        print(f"{title:<34}{mode:<10}{outcome} ({run['grade']}); orders: {run['orders']}", flush=True)
    return runs


def finishes(runs: Json) -> bool:
    return all(run["outcome"] == "finishes" for run in runs.values())


def measure(framework: Json, interpreter: Path, version: str) -> Json:
    sample: Json = {}
    runs = both_ways(interpreter, [framework["driver"]], f"{framework['name']} {version}", sample)
    workaround = None
    if not finishes(runs) and (known := framework.get("workaround")):
        mended = both_ways(interpreter, known["command"], "  with the workaround")
        if not finishes(mended):
            raise Failure(f"The workaround for {framework['name']} does not finish. Mend it, or take it out.")
        workaround = {"text": known["text"], **mended}
    return {
        "name": framework["name"],
        "package": package_of(framework["install"][0]),
        "version": version,
        "date": date.today().isoformat(),
        "driver": framework["driver"],
        "loop": framework["loop"],
        **runs,
        "workaround": workaround,
        "sample": sample,
    }


def update(chosen: list[Json], *, latest: bool) -> list[str]:
    """Replace the chosen rows, once all of them are measured. Returns where `today` differs from OpenHands."""
    before = json.loads(RESULTS.read_text(encoding="utf-8")) if RESULTS.exists() else {"rows": []}
    rows = {row["name"]: row for row in before["rows"]}
    match, differences = before.get("today_matches_openhands"), list[str]()
    install_once = cache(install)
    for framework in chosen:
        interpreter, version = install_once(tuple(framework["install"]), framework.get("python"), latest=latest)
        row = rows[framework["name"]] = measure(framework, interpreter, version)
        if row["package"] == "openhands-sdk":
            cases, differences = parity.compare(interpreter)
            match = {"version": version, "date": row["date"], "cases": cases, "matches": not differences}
            print(f"ptc_lab.today matches OpenHands in {cases - len(differences)} of {cases} cases")
    ordered = [rows[each["name"]] for each in CATALOG if each["name"] in rows]
    results = {"scenario": SCENARIO, "today_matches_openhands": match, "rows": ordered}
    RESULTS.write_text(json.dumps(results, indent=2) + "\n", encoding="utf-8", newline="\n")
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
