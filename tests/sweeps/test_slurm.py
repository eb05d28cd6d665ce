"""Sweeps through the real submitit, on a mock of Slurm's commands and with a mock clock."""

import os
import re
import subprocess
from pathlib import Path

import pytest

import l2d
from l2d.sweeps import slurm

submitit = pytest.importorskip("submitit", reason="needs the extra 'slurm'")
pytestmark = pytest.mark.skipif(os.name != "posix", reason="the mocks are shell scripts")

COMMANDS = {
    "sbatch": """
        if [ "$(ls queue | wc -l)" -ge "$(cat most-arrays)" ]; then
            echo "sbatch: error: QOSMaxSubmitJobPerUserLimit" >&2; exit 1
        fi
        id=$(( $(ls scripts | wc -l) + 1 ))
        cp "$1" scripts/$id; touch queue/$id; echo "Submitted batch job $id"
    """,
    "squeue": 'if [ -e "queue/$3" ]; then echo "$3 R"; fi',
    "scontrol": 'if [ "$1" = show ]; then cat config; else echo "$@" >> requeued; fi',
    "srun": 'shift 5; exec "$@"',
}

# It gets Slurm's warning of the time limit in its third epoch, the first time that it runs.
SLOW = """
import os, signal, l2d, torch

class Layer(torch.nn.Linear):
    steps = 0

    def forward(self, inputs):
        self.steps += self.training
        if self.steps == 3 and "SLURM_JOB_ID" in os.environ and not os.path.exists("requeued"):
            signal.raise_signal(signal.SIGUSR2)
        return super().forward(inputs)

class Slow(l2d.Backbone):
    def build(self, task):
        return Layer(task.input_shape[0], task.n_scores)
"""


class Cluster:
    """Stands in for the module `time` too: whenever the sweep sleeps, `work` runs."""

    def __init__(self):
        self.now, self.work = 0, self.run_all

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds
        assert self.now < 1000, "the sweep never ends"
        self.work()

    def tasks(self, array="*"):
        paths = sorted(Path().glob(f"runs/.slurm/*/{array}_*submitted.pkl"))
        return list(map(submitit.core.utils.DelayedSubmission.load, paths))

    def run_all(self):
        for array in Path("queue").iterdir():
            for task in self.tasks(array.name):
                task.result()
            array.unlink()

    def flags(self, name):
        scripts = [path.read_text() for path in sorted(Path("scripts").iterdir())]
        return ["".join(re.findall(f"--{name}=(.*)", script)) for script in scripts]


@pytest.fixture
def cluster(monkeypatch):
    for folder in ("bin", "queue", "scripts"):
        Path(folder).mkdir()
    for name, script in COMMANDS.items():
        Path("bin", name).write_text(f"#!/bin/sh\n{script}")
        Path("bin", name).chmod(0o755)
    Path("config").write_text("MaxArraySize            = 1001\n")
    Path("most-arrays").write_text("99")
    monkeypatch.setenv("PATH", str(Path("bin").resolve()), prepend=os.pathsep)
    monkeypatch.setattr(slurm, "time", cluster := Cluster())
    return cluster


def sweep(cells, settings="epochs: 1", **flags):
    grid = f"grid: {{seed: {list(range(cells))}}}"
    Path("grid.yaml").write_text(f"dataset: gaussians:100\n{settings}\n{grid}")
    return l2d.sweep("grid.yaml", slurm=True, **flags)


@pytest.mark.parametrize(
    "config",
    ["MaxArraySize = 2", "MaxArraySize = 9\nSchedulerParameters = defer,max_array_tasks=2"],
)
def test_a_large_sweep_is_split_into_arrays_that_keep_to_the_workers(config, cluster):
    Path("config").write_text(config)
    results = sweep(5, workers=1)
    assert [l2d.load_run(each["run"]).config["seed"] for each in results] == [0, 1, 2, 3, 4]
    assert cluster.flags("array") == ["0-1%1", "0-1%1", ""]
    assert cluster.flags("dependency") == ["", "afterany:1", "afterany:2"]


@pytest.mark.parametrize("limit", ["12:00:00", "30:00", "1-12:00:00", "90"])
def test_an_unquoted_time_reaches_slurm_as_it_was_written(limit, cluster):
    sweep(1, f"epochs: 1\nslurm:\n  time: {limit}\n  additional_parameters:\n    begin: 16:00")
    assert (cluster.flags("time"), cluster.flags("begin")) == ([limit], ["16:00"])


def test_arrays_over_a_users_limit_wait_for_room(cluster, said):
    Path("config").write_text("MaxArraySize = 2")
    Path("most-arrays").write_text("1")
    assert [each["state"] for each in sweep(4)] == ["trained"] * 4
    assert "submits the other 2 cells as jobs end" in said.text
    Path("most-arrays").write_text("0")
    with pytest.raises(l2d.InputError, match=r"did not take the jobs .*MaxSubmitJob"):
        sweep(4)


def test_files_that_appear_a_minute_late_count_and_a_lost_job_fails(cluster):
    def work():
        (late, _), hidden = cluster.tasks(), Path("hidden")
        Path("queue/1").unlink(missing_ok=True)
        if cluster.now == 40:
            late.args[1].touch()
        if cluster.now == 60:
            late.result()
            next(Path().glob("runs/gauss*")).rename(hidden)
        if cluster.now == 80:
            hidden.rename(slurm._read(late.args[1])["run"])

    cluster.work = work
    ending = slurm.run_on_slurm(
        [slurm.Cell({"dataset": "gaussians:100", "epochs": 1}, {"seed": seed}) for seed in (0, 1)],
        Path("runs"),
        {},
        None,
    )
    assert l2d.load_run(next(ending)[1]["run"]).config["seed"] == 0
    assert re.search(r"ended early; see .*1_1_0_log\.err", next(ending)[1]["error"])


@pytest.mark.slow
@pytest.mark.parametrize("limit", ["5", "1-00:00"])
def test_a_job_at_its_time_limit_is_requeued_and_resumes(limit, cluster):
    def work():
        subprocess.run(["bash", "scripts/1"], env=os.environ | {"SLURM_JOB_ID": "1"})
        checkpoints.extend(Path().glob("runs/*/checkpoint*"))

    Path("slow.py").write_text(SLOW)
    settings = "backbone: slow.py:Slow\nepochs: 5\nbatch_size: 100\ncheckpoint_seconds: 0"
    cluster.work, checkpoints = work, []
    (ended,) = sweep(1, f"{settings}\nslurm: {{time: {limit}}}")
    assert (ended["state"], len(checkpoints)) == ("resumed", 1)
    assert Path("requeued").read_text() == "requeue 1\n"
    assert cluster.flags("time") == [limit]
    Path("one.yaml").write_text(f"dataset: gaussians:100\n{settings}")
    unbroken = l2d.train(config="one.yaml", runs="unbroken").path / "weights.safetensors"
    assert Path(ended["run"], unbroken.name).read_bytes() == unbroken.read_bytes()
