"""What worker processes promise, whatever plugins do in them and however the sweep ends."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import filelock
import pytest
import torch

import l2d
from l2d.runs.folder import RunFolder
from l2d.sweeps import workers

PLUGIN = """
import os, sys, time, filelock, torch, l2d

class Odd(l2d.Dataset):
    def __init__(self, does: str = "nothing"):
        self.does = does

    def load(self):
        rows = torch.randn(200, 3, generator=torch.Generator().manual_seed(0))
        if self.does == "load":
            rows = torch.cat(list(torch.utils.data.DataLoader(rows, 50, num_workers=1, timeout=30)))
        if self.does == "print":
            print("from Python")
            os.write(1, b"from C\\n")
        if self.does == "exit":
            sys.exit(3)
        if self.does == "crash":
            os._exit(9)
        if self.does == "hang":
            with filelock.FileLock("alive"):
                open("started", "w").close()
                time.sleep(120)
        labels = (rows[:, 0] > 0).long()
        return l2d.Data(inputs=rows.numpy(), labels=labels.numpy(), classes=["a", "b"])
"""


# Python runs it as it starts. In a worker, the import of l2d then never ends.
STUCK = """
import sys, time, filelock

class Finder:
    def find_spec(self, name, path, target=None):
        if name == "l2d" and "--process-name" in sys.orig_argv:
            with filelock.FileLock("alive"):
                open("started", "w").close()
                time.sleep(60)

sys.meta_path.insert(0, Finder())
"""


def write(*deeds):
    Path("odd.py").write_text(PLUGIN)
    datasets = [f"odd.py:Odd:{deed}" for deed in deeds]
    Path("grid.yaml").write_text(f"epochs: 2\ndevice: cpu\ngrid: {{dataset: {datasets}}}")
    return "grid.yaml"


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="forks a DataLoader's worker")
def test_a_script_with_no_main_guard_sweeps_plugins_that_fork_print_and_exit():
    write("load", "exit", "print")
    Path("script.py").write_text(
        "import l2d\nprint(*[each['state'] for each in l2d.sweep('grid.yaml', workers=1)])"
    )
    Path("random.py").write_text("raise SystemExit('not this random')")
    ended = subprocess.run([sys.executable, "-P", "script.py"], capture_output=True, text=True)
    assert ended.stdout == "trained failed trained\n", ended.stderr
    assert "not this random" not in ended.stderr
    assert "from Python\nfrom C\n" in ended.stderr


@pytest.mark.slow
def test_a_crash_spares_the_other_worker_and_threads_follow_the_environment(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    crashed, trained = l2d.sweep(write("crash", "nothing"), workers=2)
    assert "Its worker died" in crashed["error"]
    assert RunFolder(trained["run"]).header.hardware["threads"] == 3


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
@pytest.mark.parametrize("how", ["kill", "ctrl-c"])
def test_no_worker_outlives_its_sweep(how):
    command = [sys.executable, "-m", "l2d", "sweep", write("hang")]
    # A shell starts its background jobs deaf to Ctrl-C, and their children would inherit that.
    own = {"process_group": 0, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **own) as sweep:
        while not Path("started").exists() and sweep.poll() is None:
            time.sleep(0.05)
        if how == "kill":
            sweep.kill()
        else:
            os.killpg(sweep.pid, signal.SIGINT)
        filelock.FileLock("alive").acquire(timeout=10)
        said = sweep.communicate(timeout=10)[1]
    assert Path("started").exists(), said
    assert "Traceback" not in said
    assert ("The same command continues" in said) == (how == "ctrl-c")


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
def test_sigterm_ends_a_worker_that_is_stuck_in_its_imports(monkeypatch):
    Path("site").mkdir()
    Path("site/sitecustomize.py").write_text(STUCK)
    monkeypatch.setenv("PYTHONPATH", str(Path("site").resolve()), prepend=os.pathsep)
    command = [sys.executable, "-m", "l2d", "sweep", write("nothing")]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as sweep:
        while not Path("started").exists() and sweep.poll() is None:
            time.sleep(0.05)
        sweep.terminate()
        said = sweep.communicate(timeout=20)[1]  # It waits for all who share the pipe.
    filelock.FileLock("alive").acquire(timeout=0)
    assert sweep.returncode == 128 + signal.SIGTERM, said


@pytest.mark.parametrize(
    ("variable", "count", "threads"),
    [
        ("", None, [1] * 8),
        ("", 2, [4, 4]),
        ("1", 2, [1, 1]),
        ("4,2", None, [4, 4]),
        ("16", None, [16]),
        ("many", 4, [2] * 4),
    ],
)
def test_eight_cores_are_shared_out(variable, count, threads, monkeypatch):
    monkeypatch.setattr(workers.joblib, "cpu_count", lambda: 8)
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    assert [place["threads"] for place in workers._placements(count, "cpu", 99)] == threads


def test_each_gpu_gets_a_worker(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    places = workers._placements(None, "cuda", 99)
    assert [place["device"] for place in places] == ["cuda:0", "cuda:1"]
