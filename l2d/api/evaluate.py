"""`l2d.evaluate`: a finished run under another rule, roster or costs, or on a new log."""

from dataclasses import replace
from typing import Any

import numpy as np

from l2d.api.reuse import changed_config, policy_under, terms_of, with_experts
from l2d.base.errors import InputError, listing
from l2d.base.files import StrPath
from l2d.base.progress import log
from l2d.data.answers import Answers
from l2d.evaluation.cases import Cases, Evidence
from l2d.evaluation.summary import doubts, summarise
from l2d.runs import heldout
from l2d.runs.run import Run, load_run
from l2d.settings.config import Config
from l2d.tables.names import key


def evaluate(
    run: StrPath,
    *,
    dataset: Any = None,
    reviews: Any = None,
    rule: Any = None,
    roster: Any = None,
    costs: Any = None,
    group: str | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Test a run on its own test cases, or on all of the log `dataset`. The run is not changed.

    Returns the object that `l2d evaluate --json` prints. `settings` may change `skill`,
    `calibrate`, `decimal`, `dates`, `text_encoder` and `image_encoder`.
    """
    run = load_run(run)
    config, evidence = changed_config(run, settings), heldout.evidence_of(run)
    if dataset is not None:
        evidence, cases = _new_log(run, config, evidence, dataset, reviews)
    elif reviews is not None:
        raise InputError("--reviews holds a new log's answers. Give that log with --dataset.")
    else:
        cases = evidence.splits["test"]
    policy = policy_under(config, evidence, rule, roster, costs)
    group = group and {key(name): name for name in cases.groups}.get(key(group), group)
    return {
        "run": str(run.path),
        "config": run.config | terms_of(config, policy),
        "test": summarise(policy, cases, doubts(run._header["recipe"]), group),
    }


def _new_log(
    run: Run, config: Config, evidence: Evidence, dataset: Any, reviews: Any
) -> tuple[Evidence, Cases]:
    from l2d.models.scorer import Scorer
    from l2d.tables.log import Log
    from l2d.tables.source import table_inputs

    recipe = run._header["recipe"].get("table")
    if recipe is None or not config.answer:
        raise InputError(
            f"{run.path} was not trained on a review log, and reads none. Leave out --dataset."
        )
    if config.reviews is not None and reviews is None:
        raise InputError("This run's answers came in a separate file. Add --reviews FILE.")
    changes = {"dataset": dataset, "reviews": reviews, "split": None}
    read = Log(config.model_copy(update=changes), run.classes, recipe["commas"])
    data = read.data
    estimates = Scorer.of(run).estimates(
        *table_inputs(read.numbers, recipe, config, read.rows, run.classes)
    )
    names = [expert.name or "" for expert in data.experts]
    evidence, columns = with_experts(evidence, names)
    if new := evidence.task.experts[len(run.experts) :]:
        log.warning(f"The run does not know {listing(new)}, and takes them for average reviewers.")
    answers = np.full((len(data.labels), evidence.task.n_experts), -1, np.int16)
    answers[:, columns] = Answers.ask(
        data.experts, data, replace(evidence.task, experts=names), 0
    ).dense()
    if data.ids is not None:
        used = set(heldout.training_ids(run))
        chose = [cases.ids for name, cases in evidence.splits.items() if name != "test"]
        used.update(*(ids.names for ids in chose if ids))
        if seen := sum(name in used and not name.startswith("(row ") for name in data.ids):
            log.warning(
                f"{seen:,} of these {len(data.ids):,} cases have an id that the run learned from, "
                "which flatters it. Remove them for a fair test."
            )
    return evidence, Cases.of(data, np.arange(len(answers)), answers, estimates)
