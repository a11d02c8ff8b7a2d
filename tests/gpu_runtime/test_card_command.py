"""The command for a rented card goes on after any failure, and leaves no process behind."""

import os
import sys
import time
from pathlib import Path

from asv_bench import card

STUBBORN = """
import signal, subprocess, time
signal.signal(signal.SIGINT, signal.SIG_IGN)
print("child", subprocess.Popen(["sleep", "100"]).pid, flush=True)
time.sleep(100)
"""


def test_each_outcome_is_reported(tmp_path, monkeypatch):
    monkeypatch.setattr(card, "GRACE_SECONDS", 0.5)
    commands = {
        "hangs": [sys.executable, "-c", STUBBORN],
        "missing": [str(tmp_path / "no program")],
        "fails": [sys.executable, "-c", "raise SystemExit('a reason')"],
        "works": [sys.executable, "-c", ""],
    }
    stages = [card.Stage(name, 1, command) for name, command in commands.items()]
    began = time.monotonic()
    assert not card.run_all(stages, 16, os.environ, tmp_path / "report")
    assert time.monotonic() - began < 60
    report = (tmp_path / "report").read_text()
    for words in (
        "hangs: ran out",
        "missing: could not",
        "a reason",
        "fails: failed",
        "works: passed",
    ):
        assert words in report
    status = Path("/proc", report.partition("child ")[2].split()[0], "status")
    assert not status.exists() or "zombie" in status.read_text()
