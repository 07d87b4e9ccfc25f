"""Build the site into _site/. This script takes the options of `ptc-lab site`, such as --open and --url."""

import sys
from importlib.util import find_spec

if __name__ == "__main__":
    options = sys.argv[1:]
    is_installed = find_spec("ptc_lab") is not None
    if is_installed:
        from ptc_lab.cli import main

        main(["site", *options])
    else:
        # In a fresh clone, uv installs the project before it runs the command.
        from dev import uv_run

        sys.exit(uv_run("ptc-lab", "site", *options))
