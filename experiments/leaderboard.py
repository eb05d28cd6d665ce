"""Train a suite's baselines and store their results: `python experiments/leaderboard.py SUITE`.

The results name the commit, so the library and its plugins must have no uncommitted change.
"""

import subprocess
import sys
from pathlib import Path

from l2d.benchmarks.running import trained
from l2d.benchmarks.suite import Stored, Suite


def git(*args: str) -> str:
    command = ["git", "-C", str(Path(__file__).parents[1]), *args]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


if __name__ == "__main__":
    if git("status", "--porcelain", "l2d", "plugins", ":!*.json"):
        sys.exit("Commit the changes in l2d/ and plugins/ first.")
    suite, commit = Suite.load(sys.argv[1]), git("rev-parse", "--short", "HEAD")
    pairs = [(task, name) for task in suite.tasks for name in suite.baselines]
    found = trained(suite, pairs, Path("bench-runs"), None)
    entries = {task: {name: found[task, name] for name in suite.baselines} for task in suite.tasks}
    digests = {task: suite.digest(task) for task in suite.tasks}
    stored = Stored(commit=commit, digests=digests, entries=entries)
    suite.results_path.write_text(stored.model_dump_json(exclude_defaults=True) + "\n")
