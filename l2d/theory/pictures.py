"""The pictures of a check."""

from pathlib import Path
from textwrap import shorten
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from l2d.core.files import replacing
from l2d.core.parts import factory
from l2d.core.parts.surrogate import Surrogate
from l2d.theory.distributions import Distributions
from l2d.theory.landscapes import margin_cases, margins, simplex_map
from l2d.theory.risk import Risk

_CLASSES = ("#56b4e9", "#e69f00", "#009e73")
_EXPERTS = ("#cc79a7", "#f0e442", "#0072b2", "#d55e00", "#8c6d31")
_TIE = "#d0d0d0"
_LINES = (("#0072b2", "-"), ("#d55e00", "--"), ("#009e73", ":"))
_TRIANGLE = np.array([[0.5, 3**0.5 / 2], [0, 0], [1, 0]])
_ALPHAS = np.concatenate([np.arange(8) / 8, np.arange(2, 9) / 2])


def write_pictures(
    surrogate: Surrogate, risk: Risk, result: dict[str, Any], folder: Path
) -> list[Path]:
    """Write each picture that applies to this check, and return the paths."""
    figures = {"calibration": _calibration(result)}
    if risk.classes == 3:
        figures["simplex"] = _simplex(risk, result)
    if "alpha" in factory.arguments(surrogate) and (figure := _margin(surrogate, result)):
        figures["margin"] = figure
    paths = [folder / f"{name}.png" for name in figures]
    for path, figure in zip(paths, figures.values(), strict=True):
        with replacing(path) as scratch:
            figure.savefig(scratch, format="png", dpi=110)
    return paths


def _figure(result: dict[str, Any], subject: str, width: float = 6.4) -> Figure:
    figure = Figure(figsize=(width, 4.4), layout="constrained")
    name = shorten(result["surrogate"].replace(",", ", "), 60, placeholder=" …")
    figure.suptitle(f"{name}\n{subject}", fontsize=11, parse_math=False, usetex=False)
    return figure


def _finish(axes: Axes, xlabel: str, ylabel: str) -> None:
    axes.set(xlabel=xlabel, ylabel=ylabel)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.legend(frameon=False)


def _calibration(result: dict[str, Any]) -> Figure:
    setting = "K = {classes}, J = {experts}, within {within}".format_map(result)
    figure = _figure(result, f"Calibration function: {setting}")
    axes, zero = figure.subplots(), result["tolerances"]["gap"]
    levels = ("classifier", "system") if result["experts"] else ("classifier",)
    for level, (colour, style) in zip(levels, _LINES, strict=False):
        curve = result[level]["calibration_function"]
        gaps = [gap if gap >= zero else 0 for gap in curve["gap"]]
        axes.plot(curve["regret"], gaps, style, color=colour, label=level, clip_on=False, zorder=3)
    # The logarithmic part tells a small δ from none, and the linear part has room for 0.
    axes.set_yscale("symlog", linthresh=100 * zero, linscale=0.5)
    axes.set(xlim=(0, 1), ylim=(0, None))
    _finish(axes, "0-1 regret ε", "δ(ε), the least excess risk at that regret")
    return figure


def _simplex(risk: Risk, result: dict[str, Any]) -> Figure:
    example = result["system"]["counterexample"] or result["classifier"]["counterexample"]
    usual = [np.roll([0.8, 0.6, 0.3], expert) for expert in range(risk.experts)]
    accuracy = np.reshape(example["accuracy"] if example else usual, (risk.experts, 3))
    steps = {0: 36, 1: 30, 2: 21}.get(risk.experts, 12)
    cells = simplex_map(risk, accuracy, result["seed"], steps)
    listed = "; ".join(" ".join(f"{a:g}" for a in expert) for expert in accuracy)
    experts = f"accuracy by class {listed}" if risk.experts else "no expert"
    figure = _figure(result, f"Decision for each η, with {experts}", width=8)
    colours = np.array([*_CLASSES, *_EXPERTS[: risk.experts], _TIE])
    left, right = figure.subplots(1, 2)
    for axes, title, chosen in ((left, "This loss", cells.decision), (right, "Bayes", cells.bayes)):
        shades = colours[chosen].tolist()
        triangles = list(cells.corners @ _TRIANGLE)
        axes.add_collection(PolyCollection(triangles, color=shades, linewidth=0.4))
        for k, (x, y) in enumerate(_TRIANGLE):
            axes.text(x, y + (0.04 if y else -0.05), f"η$_{k}$ = 1", ha="center", va="center")
        axes.set(title=title, xlim=(-0.1, 1.1), ylim=(-0.1, 0.95), aspect="equal")
        axes.set_axis_off()
    names = [f"class {k}" for k in range(3)] + [f"expert {j}" for j in range(risk.experts)]
    shown = sorted({*cells.decision, *cells.bayes}, key=lambda each: each % len(colours))
    names.append("a tie")
    handles: list[Patch | Line2D] = [Patch(color=colours[i], label=names[i]) for i in shown]
    if cells.wrong.any():
        x, y = (cells.corners[cells.wrong].mean(1) @ _TRIANGLE).T
        handles += left.plot(x, y, "k.", markersize=2.5, label="a wrong decision is optimal")
    figure.legend(handles=handles, loc="outside lower center", ncols=6, frameon=False, fontsize=9)
    return figure


def _margin(surrogate: Surrogate, result: dict[str, Any]) -> Figure | None:
    """None where the surrogate takes only one α, as `softmax` does without exactly one expert."""
    cases = margin_cases(result["classes"], result["experts"])
    etas = np.vstack([case.eta for case in cases.values()])
    accuracies = np.vstack([case.accuracy for case in cases.values()])
    together = Distributions(etas, accuracies, result["price"])
    found = margins(surrogate, together, _ALPHAS, result["seed"])
    if len(found) < 2:
        return None
    eta = " ".join(f"{each:.2f}" for each in together.eta[0, :4])
    more = " …" if result["classes"] > 4 else ""
    figure = _figure(result, f"Optimal margin as α varies, at η = {eta}{more}")
    axes, curves = figure.subplots(), np.array(list(found.values())).T.round(4)
    axes.axhline(0, color="black", linewidth=0.8)
    for name, curve, (colour, style) in zip(cases, curves, _LINES, strict=False):
        axes.plot(list(found), curve, style, color=colour, marker=".", label=name)
    _finish(axes, "α", "score of the likeliest class − best other class")
    return figure
