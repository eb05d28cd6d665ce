"""What a summary says where its labels are inferred, or are only the team's answers."""

from l2d.core.files import Json
from l2d.core.phrases import Rows, counted, percent

LEVELS = "What the model can take over, with an agreement that is guaranteed at 95% confidence:"


def basis(test: Json) -> list[str]:
    """A paragraph on what the figures rest on, unless that is truths alone."""
    truth = test["truth"]
    if truth["source"] == "inferred":
        return [
            "Every figure here rests on labels that are inferred from the answers and the inputs. "
            "A mistake that all reviewers share passes for the truth, which flatters them."
        ]
    if not truth["inferred"]:
        return []
    return [
        f"The model learned from {counted(truth['inferred'], 'inferred label')}. The verdict and "
        f"its intervals rest on the {counted(truth['audited'], 'test case')} with a truth."
    ]


def with_accuracies(rows: Rows, test: Json) -> Rows:
    """A table of experts, with a column for their accuracy in the log if inferred labels taught."""
    if not test["truth"]["inferred"]:
        return rows
    basis = "inferred" if test["truth"]["source"] == "inferred" else "corrected by truths"
    shown = {name: percent(own["accuracy"]) for name, own in test["experts"].items()}
    body = [[*row, shown.get(row[0], "")] for row in rows[1:]]
    return [[*rows[0], f"Right in the log ({basis})"], *body]


def agreement_sentence(test: Json) -> str:
    """What agreement is, with its interval."""
    text = "With few truths or none, and one answer for each case, every figure here is agreement."
    if ends := test["agreement"]["interval"]:
        text += f" Its 95% interval is {' to '.join(map(percent, ends))}."
    return text


def agreement_rows(test: Json) -> Rows:
    """A row each of guaranteed agreements, the shares that they allow, and what the test showed."""
    if not (levels := test["agreement"]["levels"]):
        return []
    return [
        ["Guaranteed agreement", *(f"{each['guaranteed']:.0%}" for each in levels)],
        ["Cases for the model", *(percent(each["coverage"]) for each in levels)],
        ["Agreement in the test", *(percent(each["agreement"]) for each in levels)],
    ]


def curve_rows(test: Json) -> Rows:
    """A row of shares of the cases, surest first, and the agreement on each in the test."""
    points = test["agreement"]["curve"]
    return [
        ["The model's surest", *(f"{each['coverage']:.0%}" for each in points)],
        ["Agreement in the test", *(percent(each["agreement"]) for each in points)],
    ]


def group_rows(test: Json) -> Rows:
    """A header and a row for each group, by agreement, or nothing."""
    rows = [
        [name, f"{own['cases']:,}", percent(own["coverage"]), percent(own["classifier_accuracy"])]
        for name, own in (test["groups"] or {}).items()
    ]
    return [["Group", "Cases", "For the model", "Its agreement on all"], *rows] if rows else []
