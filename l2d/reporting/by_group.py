"""A summary's groups and periods as rows of text, and the gaps between groups in words."""

from collections.abc import Callable

from l2d.core.files import Json
from l2d.core.phrases import Rows, money, percent
from l2d.reporting.wording import cannot_tell

_MOST_ROWS = 24


def group_rows(test: Json, title: str, groups: Json | None, name: str) -> Rows:
    """A header and a row for each group or period, or nothing. `name` is accuracy or cost."""
    if not groups or not all("deferred" in row for row in groups.values()):
        return []
    shown, metric = (money, "Cost a case") if name == "cost" else (percent, "Accuracy")
    rows = [[title, "Cases", "Deferred", metric, "Model alone"]]
    for value, row in groups.items():
        cells = [_cell(row, f"{side}_{name}", shown) for side in ("system", "classifier")]
        rows.append(
            [value or "(empty)", f"{row['cases']:,}", _cell(row, "deferred", percent), *cells]
        )
    has_model = any(row["classifier_accuracy"] is not None for row in groups.values())
    if cannot_tell(test):
        return [row[:3] for row in rows]
    return rows if has_model else [row[:2] + row[3:4] for row in rows]


def error_rows(test: Json) -> Rows:
    """A header, and how often each group's cases of each class come out wrong, or nothing."""
    rows = [
        [label, value or "(empty)", f"{own['cases']:,}"]
        + [_cell(own, f"{side}_error", percent) for side in ("system", "classifier")]
        for value, group in (test["groups"] or {}).items()
        for label, own in group.get("classes", {}).items()
        if own["cases"]
    ]
    header = ["Truth", "Group", "Truths", "Wrong", "Model alone"]
    return [header, *sorted(rows)] if 0 < len(rows) <= _MOST_ROWS else []


def gap_sentences(test: Json) -> list[str]:
    if (gaps := test.get("gaps")) is None:
        return []
    sentences = []
    for gap in gaps:
        what = f"errors on {gap['class']!r}" if gap["metric"] == "error" else gap["metric"]
        sizes = [abs(gap[side]) for side in ("model", "system")]
        model, system = (money(s) if what == "cost" else f"{100 * s:.1f}" for s in sizes)
        unit = "a case" if what == "cost" else "points"
        first, second = (name or "(empty)" for name in gap["groups"])
        sentences.append(
            f"Deferring {'widens' if gap['clear'] else 'may widen'} the gap in {what} between "
            f"{first} and {second}, from {model} to {system} {unit}."
        )
    return sentences or ["Deferring is not seen to widen a gap between these groups."]


def _cell(row: Json, key: str, shown: Callable[[float | None], str]) -> str:
    """A value with its 95% interval."""
    ends = " to ".join(shown(end).removesuffix("%") for end in row.get(f"{key}_interval") or ())
    return shown(row.get(key)) + f" ({ends})" * bool(ends)
