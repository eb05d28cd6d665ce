"""l2d at its defaults beside a plain scikit-learn script, on the same splits.

    python experiments/rival/main.py payments moderation pacing working_day
    python experiments/rival/main.py songs cifar10h hatespeech --tables FOLDER
    python experiments/rival/main.py two_models nine_models --tables FOLDER

docs/results.md says which files the folder must hold.
"""

import argparse
import logging
import tempfile
from pathlib import Path

import model_logs
import pacing
import real
import simulated
import working_day

STUDIES = {
    "payments": simulated.payments,
    "moderation": simulated.moderation,
    "pacing": pacing.pacing,
    "working_day": working_day.working_day,
    "two_models": model_logs.two_models,
    "nine_models": model_logs.nine_models,
    "songs": real.songs,
    "cifar10h": real.cifar10h,
    "hatespeech": real.hatespeech,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("studies", nargs="+", choices=STUDIES)
    parser.add_argument("--tables", type=Path, default=Path())
    options = parser.parse_args()
    logging.getLogger("l2d").setLevel(logging.ERROR)
    for study in options.studies:
        with tempfile.TemporaryDirectory() as runs:
            for line in STUDIES[study](Path(runs), options.tables):
                print(line, flush=True)
