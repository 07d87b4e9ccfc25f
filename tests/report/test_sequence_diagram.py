"""The sequence diagram of a run."""

import json
import re

from ptc_lab import standin
from ptc_lab.report.sequence_diagram import diagram
from ptc_lab.teach.experiments import trial


def test_the_diagram_marks_every_error_of_a_long_run():
    run = json.loads(json.dumps(trial(standin.lowest(120, one_by_one=True)).transcript))
    for number in (3, 100):
        del run[number - 1]["request"]["input"][-1]["caller"]
    run[109] = {"request": run[109]["request"], "response": {"error": {"message": "Connection error."}}}
    labels = re.findall(r'faulty">\s*<span class="leg">([^<]*)', diagram(run).html)
    marked = [label.partition(" · replays")[0] for label in labels]
    assert marked == ["request 3", "request 100", "response 110 · failed"]
