import os
import platform
import sys
from importlib import import_module

SUITES = ("library", "streams", "loop", "repair", "standin", "checker", "site", "page")

if unknown := set(sys.argv[1:]) - set(SUITES):
    sys.exit(f"no benchmark is named {unknown.pop()}; there are: {', '.join(SUITES)}")
print(f"Python {platform.python_version()}, {platform.system()} {platform.machine()}, {os.cpu_count()} cores\n")
missed = False
for name in sys.argv[1:] or SUITES:
    for label, ours, peer, target in import_module(f"benchmarks.{name}").measure():
        over = target is not None and ours / peer > target
        missed |= over
        verdict = "" if target is None else f"(at most {target}) {'MISSED' if over else 'ok'}"
        print(f"{label:<66} {ours:9.4g} / {peer:<9.4g} = {ours / peer:5.2f}  {verdict}", flush=True)
sys.exit(missed)
