"""`ptc-lab learn`: give the learner a copy of the lessons, and upgrade an earlier copy without losing an edit.

An *edition* is a lesson as one release had it. To upgrade an edited lesson:

1. `editions.py` finds the edition that the file began as. `manifest.py` knows which editions a folder was given.
2. `matching.py` pairs the file's cells with that edition's. `changes.py` lists what the learner edited or added.
3. `merge.py` puts those cells into the new lesson, and leaves out each one that would break it.
4. `folder.py` backs up the old file, and writes the new one. Start reading there.

The learner's code is only ever parsed, never run, because it may call a live API.
"""

from .folder import copy_lessons

__all__ = ["copy_lessons"]
