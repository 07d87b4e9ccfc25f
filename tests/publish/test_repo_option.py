"""`--repo`: the address that the pages give for getting the code."""

import pytest

from ptc_lab import assets
from ptc_lab.publish import build
from ptc_lab.publish.errors import BuildError


def test_the_pages_give_the_repository_that_the_build_was_told(tmp_path):
    (tmp_path / "00_start.py").write_text(
        (assets.LESSONS / "00_start.py").read_text(encoding="utf-8"), encoding="utf-8"
    )
    home = build(tmp_path / "out", tmp_path, repo="https://example.com/you/ptc-lab/")
    assert "git clone https://example.com/you/ptc-lab<" in home.read_text(encoding="utf-8")
    for wrong in ("javascript:alert(1)", "https://me:hunter2@example.com/a", "https://example.com/a;rm"):
        with pytest.raises(BuildError, match="--repo") as refusal:
            build(tmp_path / "out", tmp_path, repo=wrong)
        assert "hunter2" not in str(refusal.value)
