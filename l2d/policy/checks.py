"""What a rule must be given, and what it must give back."""

from dataclasses import dataclass

import numpy as np

from l2d.core.errors import InputError, suggestion, unknown
from l2d.core.parts import factory
from l2d.core.parts.annotators import AnnotatorModel
from l2d.core.parts.matching import minutes_used
from l2d.core.parts.queue import Decisions, Queue
from l2d.core.parts.rule import DeferralRule
from l2d.core.parts.task import Task
from l2d.core.progress import log
from l2d.core.settings import specs
from l2d.data.cases import Cases
from l2d.data.feedback import Answers, TruthSource
from l2d.data.names import key
from l2d.data.terms import Terms
from l2d.policy.spending import cheapest
from l2d.tables.costs import announce_costs

_SKILLS = ("auto", "learned", "behaviour", "estimated")


@dataclass(frozen=True)
class Gives:
    """Whether a model has η, a network's own q, and a fitted annotator model."""

    class_probs: bool
    expert_probs: bool
    annotators: bool


def check_shares(**shares: float | None) -> None:
    for flag, share in shares.items():
        if share is not None and not 0 <= share <= 1:
            raise InputError(f"--{flag} is {share:g}. Give a share from 0 to 1, such as 0.05.")


def check_rule(rule: DeferralRule, source: str, gives: Gives, calibration: bool) -> None:
    """Refuse a rule that the run cannot feed."""
    name = specs.parse(factory.describe(rule)).name
    if source not in _SKILLS:
        raise unknown("source of skill", source, _SKILLS)
    if not gives.class_probs and (rule.needs_probs or source in ("estimated", "behaviour")):
        wish = f"The rule {name} needs" if rule.needs_probs else "Skill estimates need"
        raise InputError(
            f"{wish} class probabilities, and this surrogate gives none. Use --rule argmax or "
            "confidence, or a surrogate such as lova, ova or separate."
        )
    if source == "behaviour" and not gives.annotators:
        raise InputError("This run has no annotator model. Train again with --set skill=behaviour.")
    if not (gives.expert_probs or gives.annotators) and rule.needs_probs and source == "learned":
        raise InputError("This surrogate learns no expert probabilities. Set skill to estimated.")
    if rule.fit_on == "calibration" and not calibration:
        raise InputError(
            f"The rule {name} needs a calibration split: cases that chose nothing else. "
            "Train with --set calibration=0.1 to set some aside."
        )


def check_promise_source(rule: DeferralRule, source: TruthSource) -> None:
    """Refuse to promise an error rate against labels that may share the errors."""
    if rule.fit_on == "calibration" and source == "inferred":
        raise InputError(
            f"The rule {specs.parse(factory.describe(rule)).name} promises an error rate, and "
            "inferred labels cannot back that. Use another rule, or train with --set "
            "calibration=0.2 and a --label for a random sample of the cases."
        )


def check_outcomes(rule: DeferralRule, usual: Queue) -> None:
    """Refuse a rule that needs what a log of outcomes lacks. `usual` are cases like any."""
    name = specs.parse(factory.describe(rule)).name
    if usual.by_outcome and rule.combines and not rule.cascades:
        raise InputError(
            f"The rule {name} combines what the experts said, and outcomes do not show that. "
            "Use --rule consult, or train on the answers with --answer."
        )
    if not usual.keeps and (rule.fit_on or np.isfinite(rule.room(usual)[1])):
        raise InputError(
            f"The rule {name} chooses which cases a model keeps, and with no --label there is no "
            "model. Use --rule bayes or consult, and limit the dear experts by --spend or --roster."
        )


def check_spend(terms: Terms, usual: Queue, task: Task) -> None:
    """Refuse a spend that has no prices to go by, or that no routing can meet."""
    if terms.spend is None:
        return
    if not usual.bills.any() and not terms.prices_by_case:
        raise InputError(
            "--spend limits prices, and no expert has one. Give a --roster with a column price, "
            "or train with --price PATTERN."
        )
    least = float(np.average(cheapest(usual), weights=usual.weights))
    if terms.spend < least * (1 - 1e-6):
        bills = np.where(usual.available.any(0), usual.bills.mean(0), np.inf)
        name = task.experts[int(bills.argmin())]
        raise InputError(
            f"--spend {terms.spend:g} is below the cheapest expert: every case goes to someone, "
            f"and {name} costs {least:.3g} a case. Raise it above that."
        )


def check_minutes(terms: Terms, are_logged: bool) -> None:
    """Refuse a capacity in minutes that nothing turns into cases."""
    for seat in () if are_logged else terms.roster or ():
        if 0 < seat.minutes < np.inf and not terms.has_paces:
            raise InputError(
                f"{seat.name} has {seat.minutes:g} minutes, and nothing says how long a case "
                "takes. Train with --minutes COL, or give the roster a column pace."
            )


def check_decisions(decisions: Decisions, queue: Queue) -> None:
    """Refuse decisions that break the rule's contract, rather than send anyone the wrong cases."""
    ranges = ((decisions.expert, -1, queue.n_experts), (decisions.prediction, 0, queue.n_classes))
    if not all(
        np.shape(values) == (len(queue),)
        and np.asarray(values).dtype.kind == "i"
        and not np.count_nonzero((values < low) | (values >= high))
        for values, low, high in ranges
    ):
        raise InputError(
            "The rule must return an expert (or -1) and a class for each case, as integer arrays."
        )
    (cases,) = (decisions.expert >= 0).nonzero()
    if not len(cases):
        return
    load = np.bincount(decisions.expert[cases], minlength=queue.n_experts)
    is_over = (load > queue.capacities).any() or (
        queue.time is not None
        and (minutes_used(queue.minutes, decisions.expert) > queue.time + 1e-3).any()
    )
    if is_over or not queue.available[cases, decisions.expert[cases]].all():
        raise InputError(
            "The rule gave cases to an expert who is not available or is over capacity. "
            "End its decide method with queue.assign, which honours both."
        )


def announce_terms(terms: Terms, task: Task) -> None:
    """Say a cost back in words, and point out what is allowed but is more often a slip."""
    if terms.costs is not None:
        announce_costs(terms.costs, task.classes)
    team = task.experts
    known = set(map(key, team))
    for seat in terms.roster or ():
        if key(seat.name) not in known and seat.capacity:
            log.warning(
                f"{seat.name} is on the roster and has no record, so starts from the team's. "
                f"{suggestion(seat.name, team) or 'If the name is misspelt, mend it.'}"
            )
    unweighed = terms.costs is None and terms.spend is None
    if unweighed and any(seat.price and seat.price.base >= 1 for seat in terms.roster or ()):
        log.warning(
            "An error costs 1, so asking at a price of 1 or more never pays. "
            "Give --costs in the units of the prices, or --spend."
        )


def check_confidences(answers: Answers, annotators: AnnotatorModel, task: Task) -> None:
    """Refuse a confidence on another scale than the log's: per cent, probability or logarithm."""
    if answers.confidence is None or not annotators.edges.size:
        return
    stated, (low, high) = answers.confidence, annotators.edges[answers.expert][:, [0, -1]].T
    above = np.where(high > 0, stated > 10 * high, (low < 0) & (stated > 0))
    below = (low > 0) & ((stated < 0) | ((stated <= 1) & (low > 10)))
    for i in np.flatnonzero(above | below)[:1].tolist():
        raise InputError(
            f"{task.experts[answers.expert[i]]} reports a confidence of {stated[i]:g}, and mostly "
            f"reported {low[i]:.3g} to {high[i]:.3g} in training. Give it on that scale."
        )


def warn_of_idle_limits(terms: Terms, *samples: Cases) -> None:
    """A limit that admits none of many cases, new or old, is more likely misspelt than meant."""
    for name, limit in [(seat.name, each) for seat in terms.roster or () for each in seat.limits]:
        known = [cases for cases in samples if limit.is_known_of(cases)]
        if sum(map(len, known)) >= 30 and not any(limit.admits(cases).any() for cases in known):
            log.warning(
                f"{limit.where} admits no case, so {name} gets none. Check its spelling and "
                "units, and join several values with |."
            )
