"""The names that `ptc_lab` exports, some of which it imports only on first use."""

import subprocess
import sys

import ptc_lab


def test_dir_lists_the_whole_public_api_before_any_of_it_is_used():
    code = "import ptc_lab; print(*dir(ptc_lab))"
    listed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert set(ptc_lab.__all__) <= set(listed)


def test_every_exported_name_exists():
    assert all(getattr(ptc_lab, name) for name in ptc_lab.__all__)
    assert not hasattr(ptc_lab, "nothing")
