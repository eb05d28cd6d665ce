"""`l2d check`: search for a counterexample to a loss's consistency, and print it."""

from pathlib import Path
from typing import Annotated, Any

import typer

import l2d
from l2d.cli import options
from l2d.cli.console import print_json, print_table, say
from l2d.cli.options import argument, option

_FAMILIES = {
    "any": "any distribution",
    "dominant": "distributions with max η ≥ {dominant:g}",
    "aligned": "distributions whose experts are at their best on the likeliest class",
}


def check(
    surrogate: Annotated[str, argument("SPEC", "The loss, as in lova:alpha=1 or my_loss.py:Mine.")],
    classes: Annotated[int, typer.Option(metavar="K", help="The number of classes.")] = 3,
    experts: Annotated[
        int, typer.Option(metavar="J", help="The number of experts; 0 is plain classification.")
    ] = 1,
    within: Annotated[
        str,
        typer.Option(
            metavar="FAMILY",
            help="any; dominant: one class is likelier than all the others together; "
            "aligned: the experts are at their best on the likeliest class.",
        ),
    ] = "any",
    price: Annotated[
        float, typer.Option(metavar="X", help="The price of asking, where an error costs 1.")
    ] = 0.0,
    distributions: Annotated[
        int | None, option("N", "How many to search. Default: 400, or fewer if large.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="The seed of the search.")] = 0,
    out: Annotated[Path | None, option("DIR", "Write pictures to this folder.")] = None,
    json: options.Json = False,
) -> None:
    """Search for a distribution on which a loss misses the Bayes decision."""
    result = l2d.check(**options.keywords(locals()))
    if json:
        print_json(result)
    else:
        _print(result)


def _print(result: dict[str, Any]) -> None:
    tolerances, experts = result["tolerances"], result["experts"]
    team = {0: "no expert", 1: "1 expert"}.get(experts, f"{experts} experts")
    if experts and result["price"]:
        team += f" at a price of {result['price']:g}"
    family = _FAMILIES[result["within"]].format_map(tolerances)
    say(result["surrogate"], "bold")
    say(f"{result['classes']} classes, {team}, {family}, seed {result['seed']}")
    if result["given_classifier"]:
        say("\nClassifier: this loss needs one given, so it is the true η", "bold")
    else:
        _print_verdict("Classifier", result["classifier"], result)
    if experts:
        _print_verdict("System under argmax", result["system"], result)
    say()
    for key, title in (("classes", "Class"), ("experts", "Expert"))[: 1 + bool(experts)]:
        _print_probabilities(f"{title} probabilities", result["probabilities"][key], tolerances)
    say()
    regret, gap = f"{tolerances['regret']:g}", f"{tolerances['gap']:g}"
    legend = f"A decision is wrong from a 0-1 regret of {regret}, and risks within {gap} are equal."
    say(legend, "dim")
    say("A search that finds nothing is evidence, not proof.", "dim")
    for path in result["pictures"]:
        say(f"Wrote {path}")


def _print_verdict(title: str, verdict: dict[str, Any], result: dict[str, Any]) -> None:
    say()
    if example := verdict["counterexample"]:
        say(f"{title}: a counterexample", "bold red")
        _print_counterexample(example, result)
    elif verdict["undecided"]:
        say(f"{title}: undecided", "bold yellow")
        say(
            f"On {verdict['undecided']:,} of {result['distributions']:,} distributions a wrong "
            "decision did as well as any, but the descents did not agree on the least risk. "
            "Try another --seed."
        )
    else:
        say(f"{title}: none found in {result['distributions']:,} distributions", "bold")
        if verdict["least_gap"] is not None:
            say(f"Each wrong decision added at least {verdict['least_gap']:.2g} to the risk.")


def _print_counterexample(example: dict[str, Any], result: dict[str, Any]) -> None:
    names = [f"class {k}" for k in range(result["classes"])]
    names += [f"expert {j}" for j in range(result["experts"])]
    rows = [["chance of being right", *_cells(example["eta"] + example["q"])]]
    for expert, accuracy in enumerate(example["accuracy"]):
        rows.append([f"accuracy of expert {expert}", *_cells(accuracy)])
    rows.append(["optimal scores", *_cells(example["scores"], 9)])
    if _cells(example["decision_values"]) != _cells(example["scores"]):
        rows.append(["values compared", *_cells(example["decision_values"])])
    print_table(["", *names], rows)
    bayes = " or ".join(names[each] for each in example["bayes"])
    say(
        f"These scores put {names[example['decision']]} on top, where Bayes picks {bayes}: "
        f"a regret of {example['regret']:g}."
    )
    bayes_gap = example["bayes_gap"]
    if bayes_gap is None:
        against_bayes = "No scores were found that put Bayes's pick on top."
    elif bayes_gap < result["tolerances"]["gap"]:
        against_bayes = "Bayes's pick only ties with it."
    else:
        against_bayes = f"Bayes's pick costs {bayes_gap:.2g} more."
    say(f"Their risk, {example['risk']:.7g}, is the least. {against_bayes}")


def _print_probabilities(
    title: str, errors: dict[str, Any] | None, tolerances: dict[str, float]
) -> None:
    if errors is None:
        say(f"{title}: none declared")
    elif errors["max_error"] < tolerances["probability"]:
        say(f"{title}: within {tolerances['probability']:g} of the truth at each optimum")
    else:
        worst = errors["worst"]
        say(f"{title}: off by up to {errors['max_error']:.3g}", "bold red")
        truth = [f"η = {' '.join(_cells(worst['eta']))}"]
        if worst["q"]:
            truth.append(f"q = {' '.join(_cells(worst['q']))}")
        estimate = " ".join(_cells([round(each, 4) for each in worst["estimate"]]))
        say(f"At {' and '.join(truth)} the estimates are {estimate}.")


def _cells(values: list[float | None], digits: int = 5) -> list[str]:
    return ["–" if value is None else f"{value:.{digits}g}" for value in values]
