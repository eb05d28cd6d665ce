"""`l2d.report`: the values that it plots, and the page that it writes."""

import base64
import csv
import itertools
import shutil
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser

import matplotlib
import numpy as np
import pytest
from scipy import stats

import l2d
from l2d.reporting.charts import Chart, Grid, Line, Mean, Panel, Point
from l2d.reporting.colours import colours_of
from l2d.reporting.drawing import _STYLE, draw, render
from l2d.reporting.page import charts_of
from l2d.reporting.study import load_study

SEEDS = (0, 1, 2)
NAMES = ["<b>", r"$\nosuch$", "_a"]
TINY = {"dataset": "gaussians:300,classes=3", "experts": "topk:1", "epochs": 2, "lr": 0.05}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(self.texts)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)


def accuracy(k, alpha, seed, rule="argmax"):
    """Best on test at α = 4, whereas validation prefers α = 1 at k = 2 and α = 0 at k = 5."""
    return 0.5 + 0.02 * k + 0.01 * alpha + 0.003 * seed**2 + 0.05 * (rule == "bayes")


def grid_rows(ks=(2, 5), rules=("argmax", "bayes"), **fields):
    methods = [("lova", 0), ("lova", 1), ("lova", 4), ("softmax", 1)]
    return [
        {
            **{"dataset": "toy", "expert": "topk", "expert.k": k, "surrogate": name},
            **{"alpha": alpha, "rule": rule, "seed": seed, "criterion": "accuracy"},
            "system_accuracy": accuracy(k, alpha, seed, rule) - 0.1 * (name == "softmax"),
            "mean_margin": alpha + seed,
            "validation_cost": 0.2 if alpha == {2: 1}.get(k, 0) else 0.3,
            **fields,
        }
        for k, (name, alpha), rule, seed in itertools.product(ks, methods, rules, SEEDS)
    ]


def write_rows(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def charts(runs):
    return {chart.name: chart for chart in charts_of(load_study(runs))}


def line(panel, label, style=""):
    (found,) = (each for each in panel.lines if (each.label, each.style) == (label, style))
    return found


def heights(found):
    return [point.y.value for point in found.points]


def per_cent(values):
    return pytest.approx(100 * np.mean(values, axis=0))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Two seeds of LOvA at each of two α."""
    folder = tmp_path_factory.mktemp("runs")
    return {
        alpha: [
            l2d.train(**TINY, surrogate=f"lova:{alpha}", rule="argmax", seed=seed, runs=folder)
            for seed in (0, 1)
        ]
        for alpha in (0, 2)
    }


def test_drawn_points_and_bars_are_means_and_t_intervals(tmp_path):
    chart = charts(write_rows(tmp_path / "runs.csv", grid_rows()))["system-accuracy-by-alpha"]
    for axes, k in zip(draw(chart).axes, (2, 5), strict=True):
        assert axes.get_title() == f"k = {k}"
        for drawn, rule in zip(axes.containers[:2], ("argmax", "bayes"), strict=True):
            values = np.array([[accuracy(k, a, seed, rule) for a in (0, 1, 4)] for seed in SEEDS])
            ends = stats.t.interval(0.95, 2, 100 * values.mean(0), stats.sem(100 * values))
            curve, _, (bars,) = drawn
            assert list(curve.get_xdata()) == [0, 1, 4]
            assert list(curve.get_ydata()) == per_cent(values)
            np.testing.assert_allclose(np.array(bars.get_segments())[:, :, 1].T, ends)
            assert axes.get_ylim()[0] < ends[0].min() < ends[1].max() < axes.get_ylim()[1]
    softmax = line(chart.panels[0], "softmax", "rule argmax")
    assert softmax.kind == "level"
    assert heights(softmax) == per_cent([[accuracy(2, 1, seed) - 0.1] for seed in SEEDS])


def test_alpha_is_picked_on_validation_at_each_k(tmp_path):
    panel = charts(write_rows(tmp_path / "runs.csv", grid_rows()))["system-accuracy-by-k"].panels[0]
    picked, ova = line(panel, "LOvA, α picked on validation"), line(panel, "OvA (LOvA at α = 0)")
    assert panel.title == "rule argmax"
    assert [(p.x.value, p.note) for p in picked.points] == [(2, "α = 1"), (5, "α = 0")]
    assert heights(picked) == per_cent([[accuracy(2, 1, s), accuracy(5, 0, s)] for s in SEEDS])
    assert heights(ova) == per_cent([[accuracy(2, 0, s), accuracy(5, 0, s)] for s in SEEDS])
    assert len(line(panel, "softmax").points) == 2


def test_alpha_is_picked_by_validation_loss_under_one_rule_as_in_the_thesis(tmp_path):
    best = {2: 4, 5: 1}
    rows = [r | {"validation_loss": abs(r["alpha"] - best[r["expert.k"]])} for r in grid_rows()]
    study = load_study(write_rows(tmp_path / "runs.csv", rows), "alpha:loss", ["bayes"])
    drawn = {chart.name: chart for chart in charts_of(study)}
    (panel,) = drawn["system-accuracy-by-k"].panels
    expected = [[accuracy(k, alpha, seed, "bayes") for k, alpha in best.items()] for seed in SEEDS]
    assert heights(line(panel, "LOvA, α picked by validation loss")) == per_cent(expected)
    assert "best validation loss" in drawn["system-accuracy-by-k"].caption
    groups = [row["group"] for row in study.table.rows]
    assert [group["alpha"] for group in groups if group["surrogate"] == "lova"] == ["4", "1"]
    assert len(drawn["system-accuracy-by-alpha"].panels[0].lines[0].points) == 3


def test_a_report_decides_run_folders_by_a_rule_that_they_did_not_store(trained):
    (run, _), rule = trained[0], "budget:0.1"
    (row,) = load_study(run, rules=[rule]).table.rows
    expected = l2d.evaluate(run, rule=rule)["test"]["coverage"]
    assert row["metrics"]["coverage"]["mean"] == pytest.approx(expected)


def test_an_unfinished_grid_loses_only_the_point_that_cannot_be_picked(tmp_path):
    rows = [r for r in grid_rows() if r["expert.k"] == 2 or r["seed"] == min(r["alpha"], 2)]
    study = load_study(write_rows(tmp_path / "runs.csv", rows))
    (chart,) = (each for each in charts_of(study) if each.name == "system-accuracy-by-k")
    assert [p.x.value for p in line(chart.panels[0], "LOvA, α picked on validation").points] == [2]
    assert line(chart.panels[0], "softmax").points[1].y.interval is None
    assert "share no seed" in study.warnings[0]


@pytest.mark.parametrize(
    ("field", "titles"), [("dataset", ["1", "2"]), ("lr", ["lr = 1", "lr = 2"])]
)
def test_runs_that_differ_are_never_pooled(tmp_path, field, titles):
    rows = [row for n in (1, 2) for row in grid_rows([2], mean_margin=n, **{field: n})]
    panels = charts(write_rows(tmp_path / "runs.csv", rows))["margin-by-alpha"].panels
    assert [panel.title for panel in panels] == titles
    assert [heights(line(panel, "LOvA")) for panel in panels] == [[1, 1, 1], [2, 2, 2]]


def test_what_does_not_fit_is_named(tmp_path):
    rows = grid_rows(range(1, 12), ["argmax"], coverage=0.5)
    rows += [rows[0] | {"alpha": alpha} for alpha in range(5, 15)]
    chart = charts(write_rows(tmp_path / "runs.csv", rows))["accuracy-by-coverage"]
    assert (len(chart.panels), len(chart.labels)) == (9, 10)
    assert "softmax" in chart.labels
    assert chart.left_out[0] == "2 of 11 panels (“k = 10”, “k = 11”)"
    assert "“LOvA, α = 14”" in chart.left_out[1]


def test_curves_from_run_folders_are_means_over_seeds(trained):
    made, runs, label = charts([*trained[0], *trained[2]]), trained[2], "LOvA, α = 2"
    tests = [run.metrics["test"] for run in runs]
    budgets = line(made["accuracy-by-coverage"].panels[0], label, "deferring within a budget")
    assert heights(budgets) == per_cent(
        [[step["system_accuracy"] for step in test["budget_curve"]] for test in tests]
    )
    (dot,) = line(made["accuracy-by-coverage"].panels[0], label, "rule bayes").points
    assert dot.x.value == per_cent(
        [run.metrics["rules"]["bayes:price=0"]["test"]["coverage"] for run in runs]
    )
    losses = [[epoch["train_loss"] for epoch in run.history] for run in runs]
    drawn = line(made["learning-loss"].panels[0], label, "training")
    assert heights(drawn) == pytest.approx(np.mean(losses, 0))
    (grid,) = made["who-gets-which-class"].grids
    assert grid.shares[grid.rows.index(label)] == per_cent(
        [[1 - row["kept"] / row["cases"] for row in test["classes"].values()] for test in tests]
    )
    for kind in ("class", "expert"):
        bins = [b for t in tests for b in t["calibration"]["reliability"][kind]]
        bins = [b for b in bins if b["share"] >= 0.01]
        expected = [
            100 * np.mean(inside)
            for low in np.arange(15) / 15
            if (inside := [b["accuracy"] for b in bins if 0 <= b["confidence"] - low < 1 / 15])
        ]
        assert heights(line(made[f"reliability-{kind}"].panels[0], label)) == pytest.approx(
            expected
        )


def test_a_learner_stands_beside_a_network_under_its_own_name(tmp_path):
    cases = {name: TINY[name] for name in ("dataset", "experts")}
    linear = l2d.train(**cases, learner="linear", runs=tmp_path)
    network = l2d.train(**TINY, surrogate="ova", runs=tmp_path)
    drawn = charts([linear, network])
    (panel,) = drawn["reliability-class"].panels
    assert {each.label for each in panel.lines} == {"linear", "OvA"}
    (panel,) = drawn["learning-loss"].panels
    assert {each.label for each in panel.lines} == {"OvA"}
    assert "learning-loss" not in charts([linear])


def test_the_csv_of_runs_redraws_their_figures(trained, tmp_path):
    runs, path = [*trained[0], *trained[2]], tmp_path / "runs.csv"
    path.write_text(l2d.compare(runs, rules=["argmax", "bayes"]).render("runs"), encoding="utf-8")
    whole, redrawn = charts(runs), charts(path)
    by_alpha = ["system-accuracy", "classifier-accuracy", "coverage", "margin"]
    assert list(redrawn) == [*(f"{name}-by-alpha" for name in by_alpha), "accuracy-by-coverage"]
    for name, chart in redrawn.items():
        for found in chart.panels[0].lines:
            original = line(whole[name].panels[0], found.label, found.style)
            assert heights(found) == pytest.approx(heights(original), abs=1e-3)


@pytest.mark.slow
def test_a_report_needs_neither_torch_nor_pyplot(trained, tmp_path):
    rows = grid_rows([2], ["argmax"], system_accuracy="", dataset="<b>.csv")
    script = (
        "import sys, l2d; from l2d.reporting.page import charts_of, load_study;"
        "charts_of(load_study(sys.argv[1])); l2d.report(sys.argv[2], out=sys.argv[3]);"
        "assert not {'torch', 'matplotlib.pyplot'} & set(sys.modules)"
    )
    paths = [trained[0][0].path, write_rows(tmp_path / "runs.csv", rows), tmp_path / "r.html"]
    subprocess.run([sys.executable, "-c", script, *paths], check=True)
    files = sorted(path.name for path in (tmp_path / "r-figures").iterdir())
    assert files == ["margin-by-alpha.pdf", "margin-by-alpha.png"]
    assert {"n/a", "<b>.csv"} <= set(Page(paths[2]).texts)


def test_the_page_is_self_contained_and_names_what_it_left_out(trained, tmp_path, caplog):
    run, runs = trained[2][0], tmp_path / "runs"
    for name in ("<b>&amp;", "unfinished", "changed"):
        shutil.copytree(run.path, runs / name)
    (runs / "unfinished" / "manifest.json").unlink()
    history = runs / "changed" / "history.json"
    history.write_bytes(history.read_bytes().replace(b"epoch", b"EPOCH"))

    out = l2d.report(runs, out=tmp_path / "new" / "report.html")

    page, folder = Page(out), out.with_name("report-figures")
    assert len(caplog.messages) == 2
    assert set(caplog.messages) <= set(page.texts)
    assert "unfinished is not finished" in page.text
    assert "changed is damaged" in page.text
    test = run.metrics["test"]
    assert {"<b>&amp;", test["verdict"], "argmax", "bayes"} <= set(page.texts)
    assert f"{test['baselines']['model']['accuracy']:.1%}" in page.texts
    assert not {"b", "script"} & {tag for tag, _ in page.tags}
    links = [attrs[key] for _, attrs in page.tags for key in attrs.keys() & {"src", "href"}]
    assert all(link.startswith(("data:", "#")) for link in links)
    assert "url(" not in page.text
    names = [attrs["id"] for tag, attrs in page.tags if tag == "figure"]
    images = [attrs["src"].partition(",")[2] for tag, attrs in page.tags if tag == "img"]
    assert len(list(folder.iterdir())) == 2 * len(names) == 12
    for name, image in zip(names, images, strict=True):
        assert base64.b64decode(image) == (folder / f"{name}.png").read_bytes()
        assert (folder / f"{name}.png").stat().st_size < 100_000
        assert (folder / f"{name}.pdf").read_bytes().startswith(b"%PDF")


def test_a_surrogate_without_bayes_is_no_cause_for_a_warning(tmp_path):
    study = load_study(l2d.train(**TINY, surrogate="softmax:0.5", rule="confidence", runs=tmp_path))
    assert [row["group"]["rule"].partition(":")[0] for row in study.table.rows] == [
        "argmax",
        "confidence",
    ]
    assert not [chart for chart in charts_of(study) if chart.name.startswith("reliability")]
    assert study.warnings == []


def test_many_classes_and_experts_are_capped_and_still_add_up(tmp_path):
    large = {"dataset": "gaussians:400,classes=30", "experts": ["uniform:0.9"] * 15, "epochs": 1}
    chart = charts(l2d.train(**large, runs=tmp_path))["who-gets-which-class"]
    (grid,) = chart.grids
    assert (len(grid.columns), len(grid.rows), grid.rows[-1]) == (20, 13, "4 other experts")
    assert np.sum(grid.shares, 0) == pytest.approx(100)
    assert "30 classes" in chart.left_out[0]
    assert "15 experts" in chart.left_out[1]


@pytest.mark.filterwarnings("ignore:Glyph")
def test_names_stay_text_in_figures():
    points = [Point(Mean(1), Mean(2))]
    blank = Chart("name", NAMES[1], "", "x", "y", xaxis="epochs")
    lines = replace(blank, panels=[Panel(NAMES[1], [Line(n, "", "band", points) for n in NAMES])])
    grids = replace(blank, grids=[Grid(NAMES[1], ["猫"], NAMES, [[None, 0.2, 50]])])
    assert [text.get_text() for text in draw(lines).legends[0].get_texts()] == NAMES
    axes = draw(grids).axes[0]
    assert [text.get_text() for text in axes.get_xticklabels()] == NAMES
    assert [text.get_text() for text in axes.texts] == ["n/a", "<1", "50"]
    # Read as mathematics or as TeX, the second name would raise.
    with matplotlib.rc_context({"text.usetex": True}):
        assert [render(chart).lacks_glyphs for chart in (lines, grids)] == [False, True]


@pytest.mark.parametrize(("out", "cause"), [("r.pdf", r"ends in \.html"), ("r.html", "no usable")])
def test_bad_input_writes_nothing(tmp_path, out, cause):
    with pytest.raises(l2d.InputError, match=cause):
        l2d.report(tmp_path, out=tmp_path / out)
    assert not list(tmp_path.iterdir())


def test_a_method_keeps_its_colour_and_shares_it_with_none(tmp_path):
    rows = grid_rows(rules=["argmax"], coverage=0.5)
    rows += [row | {"surrogate": "picce", "alpha": ""} for row in rows if row["alpha"] == 4]
    made, seen = list(charts(write_rows(tmp_path / "runs.csv", rows)).values()), set()
    for chart in made[:1] + made[-2:]:
        (legend,) = draw(chart, colours_of(made)).legends
        keys = zip(chart.labels, legend.get_patches(), strict=True)
        seen |= {(label, patch.get_facecolor()) for label, patch in keys}
    colours = dict(seen)
    assert len(colours) == len(seen)
    assert colours.pop("OvA (LOvA at α = 0)") == colours["LOvA, α = 0"]
    assert colours.pop("LOvA, α picked on validation") == colours["LOvA"]
    assert len(set(colours.values())) == len(colours) == 6


@matplotlib.rc_context(_STYLE)
def test_no_title_is_cut_or_runs_into_another():
    title = "backbone timm, " + "WM" * 30 + ", a long name of a data set" * 5
    blank = Chart("name", title, "", "x", title[:90], xaxis="epochs")
    panel = Panel(title, [Line(title, "", "band", [Point(Mean(1), Mean(2))])])
    grid = Grid(title, ["an expert with a rather long name"], ["a", "b"], [[1, 2]])
    for chart in (replace(blank, panels=[panel] * 3), replace(blank, grids=[grid] * 4, ylabel="y")):
        figure = draw(chart)
        figure.draw_without_rendering()
        texts = [*figure.texts, *(axes.title for axes in figure.axes if axes.get_title())]
        texts += [text for legend in figure.legends for text in legend.get_texts()]
        assert {"".join(text.get_text().split()) for text in texts} == {title.replace(" ", "")}
        boxes = [text.get_window_extent() for text in texts]
        assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
        assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


def test_an_asked_for_metric_is_tabled_and_drawn_against_the_teams_size(tmp_path):
    rows = [
        row | {"expert": f"topk ×{size}", "metrics.../My F1": size + row["seed"]}
        for size in (2, 10)
        for row in grid_rows([2], ["argmax"], system_accuracy="", mean_margin="")
        if row["surrogate"] == "softmax"
    ]
    path = write_rows(tmp_path / "runs.csv", rows)
    (chart,) = charts(path).values()
    points = line(chart.panels[0], "softmax").points
    assert [(point.x.value, point.y.value) for point in points] == [(2, 3), (10, 11)]
    assert {"../My F1", "11.0000 ± 2.4841"} <= set(Page(l2d.report(path, out="r.html")).texts)
    assert (tmp_path / "r-figures/metric1-my-f1-by-team.pdf").exists()


def test_whatever_shows_the_replay_says_so(log_run, simulated_run):
    def marked(run):
        study = load_study(run.path)
        names = {chart.name for chart in charts_of(study) if "replay" in chart.caption}
        return names, "replay" in study.table.render("markdown")

    assert marked(log_run) == ({"accuracy-by-coverage", "who-gets-which-class"}, True)
    assert marked(simulated_run) == (set(), False)
