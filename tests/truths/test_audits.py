"""A small checked sample: one that the log came with, or one that `audit` drew."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from disks import files_of_at_most

import l2d
from l2d.core.settings.config import Config
from l2d.data.truths import Audit
from l2d.evaluation.auditing import priority_sample
from l2d.tables.truths import read_truths


def lead(run):
    return run.metrics["test"]["forecast"]["baselines"]["model"]["accuracy_interval"]


def audited(run, truths, folder, name="truths.csv"):
    truths.to_csv(folder / name, index=False)
    return l2d.train(config=run.path, truths=folder / name, runs=folder)


def test_unchecked_rows_teach_where_they_help(crowds, fit):
    crowd, new = crowds(2000), crowds(10_000, seed=9)
    for each, seed in ((crowd, 0), (new, 1)):
        noise = np.random.default_rng(seed).normal(size=(len(each.cases), 40))
        each.cases = each.cases.join(pd.DataFrame(noise).add_prefix("noise"))
    cases = crowd.with_truths(0.05)
    run, alone = (
        fit(each, crowd.reviews, label="truth") for each in (cases, cases[cases.truth != ""])
    )
    assert run.metrics["test"]["truth"]["inferred"] > 1400
    assert new.accuracies(run)[1] > new.accuracies(alone)[1] + 0.05
    given = l2d.labels(run)["source"] == "given"
    assert (given == (cases.truth != "")).all()


def test_they_do_not_where_everyone_is_wrong_about_a_kind_of_case(crowds, fit):
    crowd = crowds(3000)
    fooled = crowd.reviews.case.isin(crowd.cases.case[crowd.cases.a > 1])
    reviews = crowd.reviews.assign(said=crowd.reviews.said.mask(fooled, "dog"))
    run = fit(crowd.with_truths(0.2), reviews, label="truth")
    assert run.metrics["test"]["truth"]["inferred"] == 0
    assert crowds(5000, seed=9).accuracies(run)[1] > 0.7


def test_a_class_that_a_few_truths_miss_is_still_a_class(crowd, fit):
    cases = crowd.with_truths(0.01)
    run = fit(cases.assign(truth=cases.truth.replace("dog", "")), crowd.reviews, label="truth")
    assert sorted(run.classes) == ["bird", "cat", "dog"]
    assert run.metrics["test"]["truth"]["source"] == "inferred"


def test_an_audit_settles_the_verdict_and_changes_no_decision(crowd, inferred, tmp_path):
    drawn = l2d.audit(inferred, count=80, out=tmp_path / "audit.csv")
    assert list(pd.read_csv(tmp_path / "audit.csv")) == ["id", "audit_prob", "label"]
    assert len(set(drawn["id"])) == 80 and set(drawn["id"]) <= set(inferred.cases["case"])
    run = audited(inferred, crowd.filled(drawn), tmp_path)
    with pytest.raises(l2d.InputError, match="has been filled in"):
        l2d.audit(inferred, count=80, out=tmp_path / "truths.csv")
    test = run.metrics["test"]
    assert test["helped"] and (test["truth"]["source"], test["truth"]["audited"]) == ("given", 80)
    assert set(run.cases["case"]) == set(drawn["id"]) and test["forecast"]["cases"] == 300
    before, after = (l2d.predict(each, crowd.cases) for each in (inferred, run))
    for name in before:
        np.testing.assert_array_equal(before[name], after[name])
    more = l2d.audit(run, count=300)
    assert len(more["id"]) == 300 and not set(more["id"]) & set(drawn["id"])
    whole = audited(run, crowd.filled(more), tmp_path, "more.csv").metrics["test"]
    assert whole["truth"]["audited"] == 300
    assert whole["forecast"]["accuracy"] == pytest.approx(whole["system_accuracy"], abs=0.02)


def test_an_audit_shows_a_blind_spot_that_inference_cannot(crowds, fit, tmp_path):
    crowd = crowds(4000, blind=0.35, signal=2)
    run = fit(crowd.cases, crowd.reviews)
    system, model = crowds(20_000, seed=9, blind=0.35, signal=2).accuracies(run)
    assert system < model and lead(run)[0] > 0 and run.metrics["test"]["helped"] is None
    checked = audited(run, crowd.filled(l2d.audit(run, count=150)), tmp_path)
    assert lead(checked)[0] < system - model < lead(checked)[1]
    assert checked.metrics["test"]["helped"] is not True
    real = np.mean(crowd.said.north == crowd.truth)
    assert checked.metrics["test"]["experts"]["north"]["accuracy"] == pytest.approx(real, abs=0.1)


@pytest.mark.slow
def test_a_drawn_audit_is_narrower_than_a_larger_uniform_one(crowds, fit, tmp_path):
    crowd = crowds(8000)
    run = fit(crowd.cases, crowd.reviews)
    uniform = {
        "id": np.random.default_rng(0).permutation(run.cases["case"])[:200],
        "audit_prob": 1 / 8,
    }
    draws = l2d.audit(run, count=140), uniform
    ours, theirs = (np.ptp(lead(audited(run, crowd.filled(d), tmp_path))) for d in draws)
    assert ours < theirs


def test_rounds_of_audits_weigh_every_kind_of_case_as_it_occurs():
    rng, worth, totals = (
        np.random.default_rng(0),
        np.repeat([50.0, 3, 1], [10, 40, 150]),
        np.zeros(200),
    )
    for _ in range(2000):
        logged = rng.random(200) < 0.1
        audit, known = Audit(np.full(200, -1), np.full(200, np.nan), np.zeros(200)), logged.copy()
        for number in (1, 2):
            unknown = np.flatnonzero(~known)
            chosen, propensities = priority_sample(worth[unknown], 20, rng)
            cases = unknown[chosen]
            audit.propensities[cases], audit.rounds[cases], known[cases] = (
                propensities,
                number,
                True,
            )
        totals += known / audit.joined(np.arange(200), np.full(200, 0.1), logged, None)
    means = [part.mean() / 2000 for part in np.split(totals, [10, 50])]
    assert means == pytest.approx([1, 1, 1], abs=0.03)


def test_a_file_that_is_half_filled_or_retyped_still_counts(crowd, inferred, tmp_path, caplog):
    truths = crowd.filled(l2d.audit(inferred, count=100))
    truths["label"] = (" " + truths.label.str.upper()).where(truths.index < 60, "")
    run = audited(inferred, truths.rename(columns={"id": "case"}), tmp_path)
    assert run.metrics["test"]["truth"]["audited"] == 60 and "40 cases" in caplog.text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"label": ""}, "Fill in each case's true class"),
        ({"label": "catt"}, "line 2: 'catt' is none of the classes. Did you mean 'cat'"),
        ({"id": "nobody"}, "No id of"),
        ({"id": "c1"}, "has two labels"),
        ({"audit_prob": 7}, "a propensity above 0"),
    ],
)
def test_a_bad_file_of_truths_gets_its_cause(crowd, inferred, tmp_path, change, message):
    with pytest.raises(l2d.InputError, match=message):
        audited(inferred, crowd.filled(l2d.audit(inferred, count=20)).assign(**change), tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("command", [["audit", "--count", 200], ["labels"]])
def test_on_a_full_disk_an_older_file_stays(crowd, inferred, cli, command):
    Path("out.csv").write_text("yesterday")
    files = {"dataset": crowd.cases, "reviews": crowd.reviews}
    with files_of_at_most(1000):
        ended = cli(*command, inferred.path, "--out", "out.csv")
    assert (ended.code, "Cannot write" in ended.err) == (2, True), ended.err
    with files_of_at_most(1000), pytest.raises(l2d.InputError, match=r"Cannot write out\.csv"):
        l2d.labels(inferred, out="out.csv", **files)
    assert [path.read_text() for path in Path().iterdir()] == ["yesterday"]


def test_a_file_of_truths_that_is_cut_anywhere_gives_no_wrong_truth():
    text, ids = "id,audit_prob,label\nc1,0.5,cat\nc12,0.25,dog\n", np.array(["c1", "c12"], object)
    for size in range(text.index("c12") + 1, len(text) - 1):
        Path("cut.csv").write_text(text[:size])
        try:
            _, audit = read_truths(Config(truths="cut.csv"), ids, None, ["cat", "dog"], True)
        except l2d.InputError as error:
            assert "middle of line 3" in str(error) or "none of the classes" in str(error)
        else:
            assert text[:size].endswith("0.25,") and audit.labels.tolist() == [0, -1]


def test_audit_needs_the_very_log_that_the_run_read(crowd, fit, tmp_path):
    run = fit(crowd.cases, crowd.reviews)
    drawn, moved = l2d.audit(run, count=5), tmp_path / "moved.csv"
    (run.path.parents[1] / "cases.csv").rename(moved)
    with pytest.raises(l2d.InputError, match="Give it with --dataset"):
        l2d.audit(run, count=5)
    with pytest.raises(l2d.InputError, match="is not the log that"):
        l2d.audit(run, count=5, dataset=crowd.cases[1:])
    assert list(l2d.audit(run, count=5, dataset=moved)["id"]) == list(drawn["id"])


def test_inferred_labels_are_no_truths_until_someone_has_checked_them(inferred):
    labels = pd.DataFrame(l2d.labels(inferred))
    with pytest.raises(l2d.InputError, match="are inferred, and no truths"):
        l2d.labels(inferred, truths=labels)
    labels.loc[:4, "source"] = "given"
    assert list(l2d.labels(inferred, truths=labels)["source"]).count("given") == 5


def truths_of(ids, may_add=True, **columns):
    config = Config(truths=columns, literal=columns.pop("literal", ()))
    return read_truths(config, np.array(ids, object), None, ["cat", "dog"], may_add)


def test_a_doubt_in_an_audit_is_no_class():
    given = {"id": ["a", "b"], "audit_prob": [1, 1]}
    assert truths_of([*"ab"], **given, label=["cat", "unsure"])[1].labels.tolist() == [0, -1]
    with pytest.raises(l2d.InputError, match=r"leave it empty.*literal="):
        truths_of([*"ab"], **given, label=["cat", "can't tell"])
    assert truths_of([*"ab"], **given, label=["cat", "emu"], literal=["emu"])[0][-1] == "emu"


def test_each_round_stands_for_its_own_unfilled_cases():
    given = {"id": [*"abcdef"], "audit_prob": [0.4] * 4 + [0.2] * 2, "round": [1] * 4 + [2] * 2}
    _, audit = truths_of([*"abcdef"], **given, label=["cat", "", "", "", "dog", "cat"])
    assert audit.propensities[[0, 4, 5]] == pytest.approx([0.1, 0.2, 0.2])


def test_an_audit_as_a_spreadsheet_left_it():
    _, audit = truths_of(["007", "08", "008"], id=["7", "8"], label=["dog", "cat"])
    assert audit.labels.tolist() == [1, -1, -1]
    with pytest.raises(l2d.InputError, match="Give it that name again"):
        truths_of(["a"], id=["a"], label=["dog"], **{"Audit Prob": [0.5]})


def test_truths_by_row_are_refused_for_a_log_that_was_sorted_anew(crowd, tmp_path):
    log = crowd.cases.drop(columns="case").assign(**crowd.said.reset_index(drop=True))[:300]
    roles = {"answer": list(crowd.said), "learner": "linear", "runs": tmp_path}
    run = l2d.train(dataset=log, **roles)
    filled = pd.DataFrame(l2d.audit(run, count=20, dataset=log)).assign(label="cat")
    assert list(l2d.labels(run, dataset=log, truths=filled)["source"]).count("given") == 20
    with pytest.raises(l2d.InputError, match="now holds another case"):
        l2d.train(dataset=log.sort_values("a"), truths=filled, **roles)


@pytest.mark.slow
@pytest.mark.parametrize("checked", [slice(200), slice(-99, None)], ids=["first", "last"])
def test_truths_from_a_short_stretch_leave_the_whole_log_to_audit(crowd, fit, checked):
    truths = np.full(len(crowd.cases), "", object)
    truths[checked] = crowd.truth[checked]
    cases = crowd.cases.assign(truth=truths, day=np.arange(len(truths)))
    run = fit(cases, crowd.reviews, label="truth", time="day")
    drawn = l2d.audit(run, count=60)["id"]
    assert min(int(name[1:]) for name in drawn) >= 0.8 * len(truths)
