"""Which edits make a run another run."""

import shutil
from pathlib import Path

import pytest

import l2d
from l2d.runs import layout
from l2d.training.job import Job
from l2d.training.plan import make_plan

FORMAT_1 = Path(__file__).parents[1] / "fixtures/format-1"
LOSS = """import l2d
class Mine(l2d.Surrogate):
    def forward(self, scores, labels, answers):
        return -scores.log_softmax(1)[range(len(labels)), labels] * len("#")
"""
SETTINGS = {"dataset": "gaussians:100", "surrogate": "mine.py:Mine", "epochs": 1}


def identity(source):
    Path("mine.py").write_text(source)
    return Job(make_plan(SETTINGS)).identity


def test_a_comment_is_no_change_and_code_is():
    commented = LOSS.replace("):\n", "):  # Why.\n\n", 1).replace(
        "    def", '    """Mine."""\n    def'
    )
    assert identity(LOSS).key == identity(f"# A note.\n{commented}").key
    assert identity(LOSS).key != identity(LOSS.replace('"#"', '"##"')).key


def test_a_stopped_run_resumes_after_a_comment_is_edited():
    Path("mine.py").write_text(LOSS)
    run = l2d.train(**SETTINGS)
    unbroken = run.metrics["test"]
    (run.path / layout.MANIFEST).unlink()
    Path("mine.py").write_text(LOSS.replace("-scores", "-2 * scores"))
    with pytest.raises(l2d.InputError, match="changed since it began: source"):
        l2d.train(resume=run.path, surrogate="mine.py:Mine")
    Path("mine.py").write_text(LOSS + "# The end.\n")
    assert l2d.train(resume=run.path, surrogate="mine.py:Mine").metrics["test"] == unbroken


def test_a_run_that_an_earlier_release_left_unfinished_resumes():
    folder = Path(shutil.copytree(FORMAT_1 / "simulated/run", "run"))
    before = l2d.load_run(folder).metrics["test"]["system_accuracy"]
    (folder / layout.MANIFEST).unlink()
    assert l2d.train(resume=folder).metrics["test"]["system_accuracy"] == pytest.approx(before)
