"""Learning to defer: a model answers the cases it is good at and hands the rest to an expert.

The names in `__all__`, and `l2d.testing`, are the public interface. Each loads on first use, so
importing this package does not import torch.
"""

import ast
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from l2d.api.audit import audit as audit
    from l2d.api.bench import bench as bench
    from l2d.api.check import check as check
    from l2d.api.estimator import DeferralClassifier as DeferralClassifier
    from l2d.api.evaluate import evaluate as evaluate
    from l2d.api.export import export as export
    from l2d.api.forget import forget as forget
    from l2d.api.labels import labels as labels
    from l2d.api.log import log as log
    from l2d.api.monitor import monitor as monitor
    from l2d.api.predict import predict as predict
    from l2d.api.router import Router as Router
    from l2d.api.run import Run as Run
    from l2d.api.run import load_run as load_run
    from l2d.api.serve import serve as serve
    from l2d.api.sweep import sweep as sweep
    from l2d.api.train import train as train
    from l2d.benchmarks.leaderboard import Leaderboard as Leaderboard
    from l2d.comparison.formats import Comparison as Comparison
    from l2d.comparison.table import compare as compare
    from l2d.core.errors import InputError as InputError
    from l2d.core.files import data_folder as data_folder
    from l2d.core.parts.backbone import Backbone as Backbone
    from l2d.core.parts.binary import BinaryLoss as BinaryLoss
    from l2d.core.parts.callback import Callback as Callback
    from l2d.core.parts.dataset import Data as Data
    from l2d.core.parts.dataset import Dataset as Dataset
    from l2d.core.parts.expert import CrowdExpert as CrowdExpert
    from l2d.core.parts.expert import Expert as Expert
    from l2d.core.parts.expert import RecordedExpert as RecordedExpert
    from l2d.core.parts.factory import create as create
    from l2d.core.parts.lazy import LazyInputs as LazyInputs
    from l2d.core.parts.learner import Learner as Learner
    from l2d.core.parts.metric import Metric as Metric
    from l2d.core.parts.metric import Outcome as Outcome
    from l2d.core.parts.queue import Decisions as Decisions
    from l2d.core.parts.queue import Queue as Queue
    from l2d.core.parts.registry import Registry as Registry
    from l2d.core.parts.registry import hookimpl as hookimpl
    from l2d.core.parts.registry import list_parts as list_parts
    from l2d.core.parts.rule import DeferralRule as DeferralRule
    from l2d.core.parts.rule import Promise as Promise
    from l2d.core.parts.step import Step as Step
    from l2d.core.parts.surrogate import Surrogate as Surrogate
    from l2d.core.parts.task import Task as Task
    from l2d.data.download import download as download
    from l2d.models.images import read_image as read_image
    from l2d.models.pretrained import embed_texts as embed_texts
    from l2d.reporting.page import report as report
    from l2d.serving.ledger import StoreDown as StoreDown

# The imports above are the one list of public names. Type checkers follow them, and we read them.
_HOMES = {
    alias.name: node.module
    for node in ast.walk(ast.parse(Path(__file__).read_bytes()))
    if isinstance(node, ast.ImportFrom) and node.module and node.module.startswith("l2d.")
    for alias in node.names
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'l2d' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
