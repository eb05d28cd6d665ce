"""`l2d.check`: whether minimising a surrogate leads to the Bayes decision."""

from numbers import Integral, Real
from pathlib import Path
from typing import Any

from l2d.core.errors import InputError, unknown
from l2d.core.files import StrPath
from l2d.core.parts import factory
from l2d.theory.distributions import DOMINANT, LEAST_REGRET, WITHIN, draw
from l2d.theory.risk import Risk
from l2d.theory.search import CLOSE_PROBABILITY, Search

_USUAL, _FEWEST, _MOST = 400, 40, 20_000
# Work is counted in scores that the loss sees during one step of the descent.
_USUAL_WORK, _MOST_WORK, _MOST_OUTCOMES = 400_000, 2_000_000, 5_000


def check(
    surrogate: Any,
    *,
    classes: int = 3,
    experts: int = 1,
    within: str = "any",
    seed: int = 0,
    out: StrPath | None = None,
    distributions: int | None = None,
    price: float = 0.0,
) -> dict[str, Any]:
    """Search for distributions on which a wrong decision reaches a surrogate's least risk.

    surrogate: a spec, a mapping or an instance.
    classes, experts: how many of each. With no expert this is plain classification.
    within: `any`; `dominant`, where one class is likelier than all others together; or `aligned`,
        where the experts are at their best on every likeliest class.
    seed: that of the search.
    out: a folder for the pictures.
    distributions: how many to search. The default is 400, or fewer where each is costly.
    price: that of asking any expert, where an error costs 1.
    Returns what `l2d check --json` prints. Finding no counterexample is evidence, not proof.

    >>> l2d.check("softmax", distributions=40)["system"]["counterexample"] is None
    True
    """
    classes, experts = _whole("classes", classes, 2), _whole("experts", experts, 0)
    seed = _whole("seed", seed, 0)
    if within not in WITHIN:
        raise unknown("value of within:", within, WITHIN)
    if distributions is not None:
        distributions = _whole("distributions", distributions, 1)
    if not (isinstance(price, Real) and 0 <= price < 1):
        raise InputError(f"price must be at least 0 and below 1, an error's cost, not {price!r}.")
    if out is not None and Path(out).exists() and not Path(out).is_dir():
        raise InputError(f"{out} is a file. Name a folder for the pictures.")
    _work(classes, experts)
    part = factory.create("surrogate", surrogate)
    risk = Risk(part, classes, experts, float(price))

    drawn = draw(classes, experts, within, _count(risk, distributions), seed, risk.price)
    search = Search(risk, drawn, seed)
    classifier = search.verdict(classes)
    result: dict[str, Any] = {
        "surrogate": factory.describe(part),
        "classes": classes,
        "experts": experts,
        "within": within,
        "price": risk.price,
        "given_classifier": risk.given,
        "seed": seed,
        "distributions": len(drawn),
        "tolerances": {
            "regret": LEAST_REGRET,
            "gap": risk.zero_gap,
            "dominant": DOMINANT,
            "probability": CLOSE_PROBABILITY,
        },
        "classifier": classifier,
        "system": search.verdict(risk.size),
        "probabilities": {"classes": None, "experts": None},
        "pictures": [],
    }
    if part.gives_class_probs:
        result["probabilities"]["classes"] = search.probabilities("class_probs", drawn.eta)
    if part.gives_expert_probs and experts:
        result["probabilities"]["experts"] = search.probabilities("expert_probs", drawn.q)
    if out is not None:
        from l2d.theory.pictures import write_pictures

        result["pictures"] = [str(path) for path in write_pictures(part, risk, result, Path(out))]
    return result


def _whole(name: str, value: Any, least: int) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}.")
    return int(value)


def _work(classes: int, experts: int, outcomes: int | None = None) -> int:
    """The work for one distribution. Refuses a size at which too few could be searched."""
    size = classes + experts
    if size < 100 and classes ** (experts + 1) <= _MOST_OUTCOMES:
        goals = 1 + classes + (size if experts else 0)
        work = goals * (outcomes or classes * 2**experts) * size
        if work * _FEWEST <= 1.25 * _USUAL_WORK:
            return work
    raise InputError(
        f"A search with --classes {classes} and --experts {experts} is out of reach, since it "
        "sums over every label and every combination of answers. Lower either; most faults show "
        "with 3 classes and 1 or 2 experts."
    )


def _count(risk: Risk, asked: int | None) -> int:
    """How many distributions to search."""
    work = _work(risk.classes, risk.experts, risk.n_outcomes)
    most = min(_MOST, _MOST_WORK // work)
    if asked is None:
        # Decision values that read a_k take one call for each distribution, at every step.
        return _FEWEST if risk.reads_team else min(_USUAL, max(_FEWEST, _USUAL_WORK // work))
    if asked > most:
        raise InputError(f"At this size at most {most:,} distributions fit. Ask for fewer.")
    return asked
