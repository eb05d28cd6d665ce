"""From flags, a config file and a preset to one config and the parts that it names."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from l2d.core.errors import InputError, listing
from l2d.core.files import files_of
from l2d.core.parts import factory, registry
from l2d.core.parts.base import Part
from l2d.core.parts.callback import Callback
from l2d.core.parts.dataset import Dataset
from l2d.core.parts.expert import Expert
from l2d.core.parts.learner import Learner
from l2d.core.parts.metric import Metric
from l2d.core.parts.provenance import source_hash
from l2d.core.parts.rule import DeferralRule
from l2d.core.progress import log
from l2d.core.settings import presets, specs
from l2d.core.settings.config import (
    BESIDE,
    NETWORK,
    PARTS,
    ROLES,
    SEVERAL,
    Config,
    checked,
    reads_a_table,
    setting_name,
)
from l2d.runs.folder import RunFolder, source_files
from l2d.tables.exports.defaults import export_roles

if TYPE_CHECKING:
    from l2d.core.parts.backbone import Backbone
    from l2d.core.parts.surrogate import Surrogate

Layer = Mapping[str, Any]

# What a stored config has in place of a table that was no file.
_IN_MEMORY = re.compile(r"<\w+>")
_TABLE = {"preset": "table"}


@dataclass(frozen=True)
class Plan:
    """A config with its parts made. `dataset` is None for a table; `experts`, if left open.

    `surrogate` and `backbone` are None unless the learner trains a network.
    `rule_is_named` is false where the rule is only the default.
    """

    config: Config
    dataset: Dataset | None
    learner: Learner
    surrogate: "Surrogate | None"
    experts: list[Expert] | None
    backbone: "Backbone | None"
    rule: DeferralRule
    metrics: list[Metric] | None = None
    callbacks: list[Callback] | None = None
    rule_is_named: bool = True


def make_plan(*layers: Layer) -> Plan:
    """Combine layers of settings. A later layer beats an earlier one, and all beat the preset."""
    given = [_canonical(layer) for layer in layers]
    asked = _merged(given)
    frozen = asked.get("frozen")
    inherited = _inherited(frozen, asked) if frozen else {}
    preset = _canonical(presets.load(str(asked.get("preset", "default"))))
    chosen = _merged([inherited, preset, *given])
    _refuse_tables_not_kept(chosen)
    source = chosen.get("dataset", Config().dataset)
    dataset = None if is_table(source) else _make("dataset", source, chosen)
    data_defaults = _canonical(_TABLE if dataset is None or frozen else dataset.defaults)
    if dataset is None:
        data_defaults |= export_roles(source, chosen)
    data_preset = _canonical(presets.load(data_defaults.get("preset", "default")))
    settings = _merged([data_preset, data_defaults, inherited, preset, *given, {"dataset": source}])
    learner = _learner(settings, asked, is_own_table=dataset is None and not frozen)
    if not learner.trains_network:
        settings = _without_network(settings, given)
    config = checked({key: value for key, value in settings.items() if "." not in key})
    if dataset is not None:
        _refuse_roles(config)
    surrogate = backbone = None
    if learner.trains_network:
        surrogate = _make("surrogate", config.surrogate, settings)
        backbone = _make("backbone", config.backbone, settings)
        config = checked({**dict(config), **_suited_to(backbone, chosen)})
    spec = config.rule or ("argmax" if config.costs is None else "bayes")
    if config.rule and "rule" not in chosen and surrogate and not surrogate.gives_class_probs:
        spec = "argmax"  # The data set's default rule was not chosen with this loss in mind.
    several = {name: _make_several(name, config, settings) for name in SEVERAL}
    parts = {"backbone": backbone, "rule": _make("rule", spec, settings), **several}
    named = any(key.partition(".")[0] == "rule" for key in chosen)
    return Plan(config, dataset, learner, surrogate, **parts, rule_is_named=named)


def _suited_to(backbone: "Backbone", chosen: Layer) -> Layer:
    """The defaults of a backbone that was chosen. They hold together, so one choice drops all."""
    defaults = _canonical(backbone.defaults)
    is_chosen = any(key.partition(".")[0] == "backbone" for key in chosen)
    return defaults if is_chosen and not defaults.keys() & chosen.keys() else {}


def _make_several(setting: str, config: Config, settings: Layer) -> Any:
    named = getattr(config, setting)
    if named is None and (stray := [key for key in settings if key.startswith(f"{setting}.")]):
        kind = PARTS[setting]
        raise InputError(f"{stray[0]} is set, but no {kind} is named. Add one with --{kind}.")
    return named and [_make(setting, each, settings) for each in named]


def _learner(settings: Layer, asked: Layer, is_own_table: bool) -> Learner:
    names_network = any(key.partition(".")[0] in NETWORK for key in asked)
    default = "auto" if is_own_table and not names_network else "network"
    return _make("learner", settings.get("learner") or default, settings)


def _without_network(settings: Layer, given: Sequence[Layer]) -> dict[str, Any]:
    """The settings for a learner that is no network. A grid may share those of one all the same."""
    defaults = Config().model_dump() | {"surrogate": None, "backbone": None}
    for layer in given:
        network = [key for key in layer if key.partition(".")[0] in NETWORK]
        named = [key for key in network if layer[key] != defaults.get(key)]
        parts = [key for key in named if key.partition(".")[0] in PARTS]
        if "learner" in layer and parts:
            raise InputError(
                f"{parts[0]} is part of a network, and the learner is {layer['learner']}. "
                "Leave out one of the two."
            )
        if named:
            log.warning(f"Only a network has {listing(named)}, so this learner does without.")
    kept = {key: value for key, value in settings.items() if key.partition(".")[0] not in NETWORK}
    return kept | {"surrogate": None, "backbone": None}


def is_table(source: Any) -> bool:
    """Whether `dataset` is a user's table. A registered name beats a file of that name."""
    if isinstance(source, Mapping):  # Columns by name, or a spec's name and parameters.
        return len(source) > 1 and not any(isinstance(value, str) for value in source.values())
    if isinstance(source, Part | specs.Spec):
        return False
    if not isinstance(source, str) or _IN_MEMORY.fullmatch(source):
        return True
    name = source.partition(":")[0]
    if ".py:" in source or name in [entry.name for entry in registry.list_parts("dataset")]:
        return False
    return Path(source).exists() or "." in name or "/" in source or "\\" in source


def recorded(plan: Plan) -> dict[str, Any]:
    """The config as JSON, each part as its full spec."""
    config = plan.config
    parts = {name: factory.describe(getattr(plan, name)) for name in PARTS if _has(plan, name)}
    stored = config.model_copy(update=dict.fromkeys([*PARTS, *BESIDE]))
    return stored.model_dump(mode="json") | {
        **{name: _source_name(getattr(config, name)) for name in ("dataset", *BESIDE)},
        "experts": list(map(factory.describe, plan.experts or ())),
        "metrics": list(map(factory.describe, plan.metrics or ())) or None,
        "callbacks": list(map(factory.describe, plan.callbacks or ())) or None,
        **parts,
    }


def source_hashes(plan: Plan) -> dict[str, str]:
    """A digest of the source of each kind of part."""
    groups = {name: [getattr(plan, name)] for name in PARTS if _has(plan, name)}
    if plan.learner.trains_network:
        del groups["learner"]  # The surrogate and the backbone are all there is to it.
    groups["experts"] = list(plan.experts or [])
    if plan.metrics:
        groups["metrics"] = plan.metrics
    hashes = {name: {source_hash(part.__class__) for part in groups[name]} for name in groups}
    return {name: "+".join(sorted(each)) for name, each in hashes.items()}


def _has(plan: Plan, name: str) -> bool:
    return isinstance(getattr(plan, name), Part)


def _source_name(source: Any) -> str | list[str] | None:
    if isinstance(source, list | tuple) and source and len(files_of(source)) >= len(source):
        return list(map(os.fspath, source))
    return source if isinstance(source, str | None) else f"<{type(source).__name__}>"


def _canonical(layer: Layer) -> dict[str, Any]:
    named = {setting_name(key): value for key, value in layer.items()}
    for key, value in named.items():
        if isinstance(value, os.PathLike):
            path = os.fspath(value)
            named[key] = f"./{path}" if key == "dataset" and not is_table(path) else path
    return named


def _merged(layers: Sequence[Layer]) -> dict[str, Any]:
    """Lay settings over each other. A parameter set for one part does not pass to its successor."""
    merged: dict[str, Any] = {}
    beside_their_part: set[str] = set()
    for layer in layers:
        for key in [key for key in merged if "." in key]:
            part, _, parameter = key.partition(".")
            if part in layer and (key in beside_their_part or _spells(layer[part], parameter)):
                del merged[key]
        beside_their_part -= layer.keys()
        beside_their_part |= {key for key in layer if key.partition(".")[0] in layer}
        merged |= layer
    return merged


def _spells(spec: Any, parameter: str) -> bool:
    if not isinstance(spec, str | Mapping):
        return True
    parsed = specs.parse(spec)
    return bool(parsed.first) or parameter in parsed.params


def _make(setting: str, spec: Any, settings: Layer) -> Any:
    prefix = f"{setting}."
    params = {key.removeprefix(prefix): v for key, v in settings.items() if key.startswith(prefix)}
    return factory.create(PARTS[setting], spec, **params)


def _inherited(frozen: str, asked: Layer) -> dict[str, Any]:
    """What a second stage takes over from the first: the data, the seed and the experts."""
    first = RunFolder.open(frozen)
    config = first.config | source_files(first.path, first.header)
    parts = stored_parts(config, [name for name in ("dataset", "experts") if name not in asked])
    if parts.get("experts") == []:
        del parts["experts"]
    return {key: config[key] for key in ("seed", "calibration", *ROLES)} | parts


def stored_parts(config: Layer, names: Sequence[str]) -> dict[str, Any]:
    """Make the parts that a stored config names, importing no file."""
    parts: dict[str, Any] = {}
    for name in names:
        stored = config[name]
        if stored is None:
            continue
        if name in SEVERAL:
            parts[name] = [factory.recreate(PARTS[name], each) for each in stored]
        elif name == "dataset" and reads_a_table(config) and is_table(stored):
            parts[name] = stored
        else:
            parts[name] = factory.recreate(PARTS[name], stored)
    return parts


def _refuse_tables_not_kept(settings: Layer) -> None:
    for name in ("dataset", *BESIDE):
        if isinstance(source := settings.get(name), str) and _IN_MEMORY.fullmatch(source):
            raise InputError(
                f"The run learned from a {source[1:-1]} in memory, and keeps no copy of it. "
                f"Pass the same table again as {name}=."
            )


def _refuse_roles(config: Config) -> None:
    for role in ROLES:
        value = getattr(config, role)
        if not isinstance(value, str | tuple | None) or value != getattr(Config(), role):
            raise InputError(
                f"The setting {role} describes a table, and the data set is a registered one. "
                "Give your table with --dataset FILE, or leave the setting out."
            )
