"""What tells one run from another, and the name of its folder."""

import json
import re
from dataclasses import asdict
from pathlib import Path

from l2d.core.digests import digest
from l2d.core.errors import InputError, listing
from l2d.core.files import short_name
from l2d.core.settings import specs
from l2d.core.settings.config import BESIDE, HARDWARE, Config
from l2d.runs.folder import RunFolder
from l2d.runs.stored import Hashes, Header
from l2d.training.plan import Plan, recorded, source_hashes
from l2d.training.problem import Problem


class Identity:
    """A run's settings and the digests of its data and parts."""

    def __init__(self, plan: Plan, problem: Problem, first_stage: RunFolder | None) -> None:
        self.config, self._from_table = recorded(plan), plan.dataset is None
        data, answers = problem.source.loaded.fingerprint, problem.answers
        test = problem.splits["test"]
        self.hashes = Hashes(
            data=data,
            answers=digest(answers.case, answers.expert, answers.said),
            test_cases=digest(data, test),
            test_answers=digest(answers.of(test).dense()),
            first_stage=first_stage.model_digest if first_stage else None,
            source=source_hashes(plan),
        )
        self.key = self._key()

    def folder(self, runs: Path, number: int) -> Path:
        """The folder of this run, or of its `number`th repeat."""
        dataset = self.config["dataset"]
        method = specs.parse(self.config["surrogate"] or self.config["learner"]).name
        dataset = Path(short_name(dataset)).stem if self._from_table else specs.parse(dataset).name
        words = [re.sub(r"\W+", "_", word.split(":")[-1]) for word in (dataset, method)]
        stem = "-".join([*(word.strip("_")[:40] for word in words), f"s{self.config['seed']}"])
        repeat = "" if number == 1 else f"-{number}"
        return runs / f"{stem}-{self.key[:8]}{repeat}"

    def check_unchanged(self, path: Path, header: Header) -> None:
        """Refuse to go on with a stopped run that began as another."""
        now, then = self.config | asdict(self.hashes), header.config | asdict(header.hashes)
        now["source"] = {kind: self.hashes.source.get(kind) for kind in header.hashes.source}
        # Files may have moved: their hashes speak for them.
        free = {"dataset", *BESIDE, "frozen", "preset", *HARDWARE}
        if changed := [key for key in then if key not in free and now.get(key) != then[key]]:
            raise InputError(
                f"{path} cannot resume, because this has changed since it began: "
                f"{listing(changed)}. Put that back, or start a new run without --resume."
            )

    def _key(self) -> str:
        """Settings at their default are left out, so that a new one outdates no finished run."""
        defaults = Config(learner="network").model_dump(mode="json")
        kept = self.config.keys() - {*HARDWARE, "preset"}
        settings = {name: self.config[name] for name in kept if self.config[name] != defaults[name]}
        return digest(json.dumps([settings, asdict(self.hashes)], sort_keys=True))
