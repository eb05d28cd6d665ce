"""Terms tried on the cases, so that one that cannot be met is refused before training."""

import numpy as np

from l2d.core.parts.queue import Queue
from l2d.core.parts.rule import DeferralRule
from l2d.policy.checks import announce_terms, check_outcomes, check_spend, warn_of_idle_limits
from l2d.training.problem import Problem


def check_terms(problem: Problem, rule: DeferralRule) -> None:
    terms, task = problem.source.terms, problem.task
    announce_terms(terms, task)
    team = [seat.name for seat in terms.roster or ()]
    terms.eligible(problem.cases, team)
    warn_of_idle_limits(terms, problem.cases)
    for amount in terms.amounts:
        amount.of(problem.cases)
    if task.by_outcome or terms.spend is not None:
        usual = _as_logged(problem)
        check_outcomes(rule, usual)
        check_spend(terms, usual, task)


def _as_logged(problem: Problem) -> Queue:
    """The validation cases at the prices that the log shows, before anything is learned."""
    terms, task, rows = problem.source.terms, problem.task, problem.splits["validation"]
    cases, answers = problem.cases.take(rows), problem.answers
    bills = terms.prices(cases, task.experts)
    if answers.price is not None:
        paid = answers.where(~np.isnan(answers.price))
        total, count = (np.bincount(paid.expert, w, task.n_experts) for w in (paid.price, None))
        bills = np.where(terms.priced(task.experts), bills, total / np.maximum(count, 1))
    return Queue(
        values=np.zeros((len(rows), task.n_scores)),
        n_classes=task.n_answers,
        available=terms.eligible(cases, task.experts),
        bills=bills,
        keeps=task.has_model,
        by_outcome=task.by_outcome,
    )
