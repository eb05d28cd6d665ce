"""The command line's output, exit statuses and messages."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import logs
import pytest
import torch
from disks import files_of_at_most

import l2d

L2D = [sys.executable, "-m", "l2d"]


@pytest.mark.slow
def test_the_first_command_runs_as_typed(cli):
    ended = cli("train", "--surrogate", "lova", "--alpha", "1.0", "--expert", "topk:5", "--json")
    test = ended.json["test"]
    assert 0.74 < test["classifier_accuracy"] < 0.88
    assert 0.8 < test["coverage"] < 1
    assert test["experts"]["topk"]["load"] == round((1 - test["coverage"]) * test["cases"])
    assert "handwritten digits" in ended.err
    assert "--preset thesis" in ended.err


def test_the_summary_shows_the_rivals_and_each_expert(cli, log_run):
    out = cli("evaluate", log_run.path, "--group", "region", "--rule", "guarantee:0.01").out
    for words in ("Model alone", "People alone", "Tuned threshold", "ann", "süd", "cannot support"):
        assert words in out


def test_users_text_cannot_steer_the_terminal(cli):
    log = logs.review_log(60)
    table = logs.write("log.csv", logs.without(log, "ann") | {"[bold]a\x1b[2J": log["ann"]})
    flags = ["--label", "truth", "--answer", "[bold]a\x1b[2J", "--epochs", 1]
    ended = cli("train", "--dataset", table, *flags)
    assert r"[bold]a\x1b[2J" in ended.out
    assert "\x1b" not in ended.out + ended.err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train --surrogate lovaa", "Did you mean 'lova'"),
        ("train --dataset digitz", "Did you mean 'digits'"),
        ("train --dataset digits.csv --label a --answer b", "no file digits.csv"),
        ("train --preset theses", "Did you mean 'thesis'"),
        ("train --alpha -1", "alpha must be 0 or more"),
        ("train --surrogate ova --alpha 1", "parameter of the surrogate ova"),
        ("train --expert topk:11", "from 0 to 10"),
        ("train --config typo.yaml", "Did you mean 'epochs'"),
        ("train --set patience", "no value"),
        ("train --epochs 0", "epochs should be greater than or equal to 1"),
        ("train --dataset cifar10", "cifar-10-binary.tar.gz"),
        ("train --device cuda:99", "Use --device cpu"),
        ("train --runs typo.yaml/runs", "Cannot write"),
        ("train --resume nowhere", "not a run folder"),
        ("evaluate nowhere", "not a run folder"),
        ("compare .", "no usable run"),
        ("list surogate", "Did you mean 'surrogate'"),
    ],
)
def test_bad_input_gets_one_message_before_any_training(cli, command, message):
    Path("typo.yaml").write_text("epoks: 3")
    ended = cli(*command.split())
    assert (ended.code, ended.out) == (2, "")
    assert ended.err.count("Error:") == 1
    assert message in ended.err
    assert not Path("runs").exists()


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
def test_cuda_without_a_gpu(cli):
    assert "There is no device cuda" in cli("train", "--device", "cuda").err


@pytest.mark.parametrize("command", ["--help", "list"])
def test_help_and_list_import_nothing_heavy(command):
    ended = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "l2d", command], capture_output=True, text=True
    )
    assert "train" in ended.stdout or "lova" in ended.stdout
    assert not any(f" {name}\n" in ended.stderr for name in ("torch", "numpy"))


def test_list_shows_a_parts_parameters(cli):
    assert cli("list", "expert", "topk").out.startswith("topk:k=REQUIRED,accuracy=0.7,")
    assert cli("list", "rules", "--json").json["rule"][0]["name"] == "argmax"


@pytest.mark.slow
def test_a_run_killed_outright_resumes_from_another_folder(monkeypatch):
    logs.write("log.csv", logs.review_log(300))
    flags = ["--dataset", "log.csv", *logs.FLAGS, "--epochs", "60", "--set", "patience=none"]
    with subprocess.Popen([*L2D, "train", *flags, "--set", "checkpoint_seconds=0"]) as process:
        while not list(Path().glob("runs/*/checkpoint.safetensors")) and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    unbroken = l2d.train(dataset="log.csv", **logs.ROLES, epochs=60, patience=None, runs="whole")
    expected = unbroken.metrics["test"]
    monkeypatch.chdir("runs")
    assert l2d.train(resume=unbroken.path.name).metrics["test"] == expected


def test_a_full_disk_gets_a_message_and_loses_nothing(cli, log_run):
    def limited(size, *command):
        with files_of_at_most(size):
            return cli(*command)

    ended = limited(8000, "train", "--dataset", "gaussians:400", "--epochs", 2)
    assert (ended.code, "Cannot write" in ended.err) == (2, True)
    (folder,) = Path("runs").glob("gauss*")
    assert cli("evaluate", folder).code == 2
    assert cli("train", "--resume", folder).code == 0
    Path("queue.csv").write_text("yesterday")
    logs.write("new.csv", {name: ["1"] * 400 for name in ("amount", "score", "region")})
    ended = limited(8000, "predict", log_run.path, "new.csv", "--out", "queue.csv")
    assert (ended.code, "Cannot write queue.csv" in ended.err) == (2, True)
    assert Path("queue.csv").read_text() == "yesterday"
    assert not list(Path().glob(".*partial"))
