"""Build the site into _site/. Takes the options of `ptc-lab site`, such as --open and --url."""

import sys
from importlib.util import find_spec

if __name__ == "__main__":
    if find_spec("ptc_lab"):
        from ptc_lab.cli import main

        main(["site", *sys.argv[1:]])
    else:  # a fresh clone: install first
        from dev import uv_run

        sys.exit(uv_run("ptc-lab", "site", *sys.argv[1:]))
