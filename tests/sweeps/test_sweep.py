"""Sweeps with real worker processes."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from marks import slow

import l2d
from l2d.sweeps.grid import read_grid

EXPERIMENTS = Path(__file__).parents[2] / "experiments"
SHARED = "dataset: gaussians:400\nepochs: 30\nbatch_size: 16\ndevice: cpu\nthreads: 1\n"
COMMAND = [sys.executable, "-m", "l2d", "sweep", "grid.yaml", "--workers", "1"]


def write(grid, shared=SHARED):
    Path("grid.yaml").write_text(f"{shared}grid:\n{grid}")
    return "grid.yaml"


def test_parameters_nest_under_their_own_part():
    grid = "  seed: [0, 1]\n  surrogate: {lova: {alpha: [0, 2]}, softmax: }\n"
    grid += "  expert: [[uniform, {topk: [1, 2]}]]"
    cells = [cell.own for cell in read_grid(write(grid)).cells]
    assert len(cells) == 12
    assert {cell["surrogate"] for cell in cells} == {"lova:alpha=0", "lova:alpha=2", "softmax"}
    assert cells[1]["expert"] == ["uniform", "topk:2"]


@pytest.mark.parametrize(
    ("name", "count"),
    [
        slow("thesis", 294),
        ("thesis-cpu", 63),
        ("thesis-converged", 15),
        ("thesis-fitted", 18),
        ("verma2022", 40),
        ("teams", 120),
        ("humans", 66),
    ],
)
def test_the_shipped_experiments_plan(name, count):
    planned = l2d.sweep(EXPERIMENTS / f"{name}.yaml", dry_run=True)
    assert [cell["state"] for cell in planned] == ["planned"] * count
    assert not Path("runs").exists()


def test_a_dry_run_finds_bad_cells(cli):
    ended = cli("sweep", write("  alpha: [1, -1]"), "--dry-run")
    assert ended.code == 1
    assert "In the surrogate lova: alpha must be 0 or more, not -1.\n  alpha=-1" in ended.err
    assert "Did you mean 'seed'" in cli("sweep", write("  sed: [1]")).err


def test_cells_that_fail_alike_share_one_message(cli):
    ended = cli("sweep", write("  seed: [0, 1]\n  surrogate: [nosuch]"), "--dry-run")
    assert ended.err.count("Failed:") == 1 and ended.err.count("\n  seed=") == 2


@pytest.mark.slow
def test_failed_cells_are_listed_and_the_others_equal_train(cli):
    Path("crash.py").write_text(
        "import os, l2d\nclass Crash(l2d.Expert):\n  def answer(self, *args): os._exit(9)"
    )
    ended = cli("sweep", write("  expert: [crash.py:Crash, 'topk:7', 'topk:2']"), "--workers", 1)
    assert (ended.code, ended.out) == (1, "Cells: 2 failed, 1 trained.\n")
    assert "Its worker died" in ended.err
    assert "Failed: topk:7 knows more classes" in ended.err and "  expert=topk:7\n" in ended.err
    Path("one.yaml").write_text(SHARED)
    alone = l2d.train(config="one.yaml", experts=["topk:2"], runs="alone")
    swept = Path("runs", alone.path.name, "weights.safetensors")
    assert swept.read_bytes() == (alone.path / swept.name).read_bytes()


@pytest.mark.slow
def test_a_killed_sweep_is_finished_by_two_at_once_with_nothing_repeated_or_lost():
    write("  seed: [0, 1, 2, 3, 4, 5]")
    with subprocess.Popen(COMMAND, stderr=subprocess.DEVNULL) as sweep:
        while len(list(Path().glob("runs/gauss*"))) < 3 and sweep.poll() is None:
            time.sleep(0.01)
        sweep.kill()
    finished = {path: path.stat().st_mtime_ns for path in Path().glob("runs/*/manifest.json")}
    with subprocess.Popen(COMMAND, stdout=subprocess.DEVNULL) as rival:
        results = l2d.sweep("grid.yaml", workers=1)
    assert rival.returncode == 0
    assert [each["state"] for each in results[:2]] == ["skipped"] * 2
    assert all(path.stat().st_mtime_ns == written for path, written in finished.items())
    table = l2d.compare()
    assert (table.rows[0]["seeds"], table.warnings) == ([0, 1, 2, 3, 4, 5], [])
    assert all(len(l2d.load_run(each["run"]).history) == 30 for each in results)


@pytest.mark.slow
def test_a_job_array_on_slurm():
    pytest.importorskip("submitit", reason="needs the extra 'slurm'")
    if not shutil.which("sbatch") or subprocess.run(["pgrep", "-x", "slurmctld"]).returncode:
        pytest.skip("needs a Slurm on this machine: experiments/local-slurm.sh starts one")
    results = l2d.sweep(write("  expert: ['topk:2', 'topk:3', 'topk:7']"), slurm=True)
    assert [each["state"] for each in results] == ["trained", "trained", "failed"]
    assert json.loads(l2d.compare().render("json"))["fields"] == ["dataset", "expert.k"]
