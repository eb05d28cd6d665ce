"""A short run of tests/stress.py. That of tests/killing.py is in serving/test_http.py."""

import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="forks a process that has loaded torch")
def test_commands_that_are_killed_at_random_lose_nothing():
    pytest.importorskip("sqlalchemy", reason="needs the extra serve")
    script = Path(__file__).with_name("stress.py")
    ended = subprocess.run([sys.executable, script, "2"], capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    trials = [line.partition(":")[0] for line in ended.stdout.splitlines()]
    assert trials == [
        *("train", "train_table", "predict", "log", "forget", "audit", "labels", "truths"),
        *("export", "monitor", "sweep", "bench"),
    ]
