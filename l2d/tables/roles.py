"""Which of a log's columns have a role, and which are left to be features."""

from l2d.core.errors import InputError, listing
from l2d.core.progress import log
from l2d.core.settings.config import Config
from l2d.data import names
from l2d.data.terms import Terms
from l2d.tables import model_probs
from l2d.tables.patterns import columns_like, matching_columns, plain_names
from l2d.tables.table import Table

# The roles that a later log may lack.
_OPTIONAL = ("time", "weight", "asked_prob", "audit_prob")
# The column that says whether an audit drew a case. It goes with the role `audit_prob`.
AUDIT = "audit"
# What `predict` adds to cases. A queue that came back as a log has them, and they are no features.
_QUEUE_MARKS = ("deferred", "prediction", "model_confidence")
QUEUE = (
    *(*_QUEUE_MARKS, "expert", "expert_confidence", "row", "gain", "reason", AUDIT, "audit_prob"),
    *("answered_by", "run", "decided_at", "id", "final_label", "unreviewed", "explored", "due_at"),
    *("assigned_at", "answered_at", "settled_at", "review_minutes", "only_logged", "corrected"),
)


def open_log(config: Config, is_later: bool) -> tuple[Table, Config]:
    """The main table, and the settings with the roles that its columns really have."""
    optional = [*_OPTIONAL, "ignore"] if is_later else []
    config = _without(config, "minutes") if is_later else config  # They only shaped training.
    pinned = () if is_later else config.features or ()
    optional += ["split", "ignore"] * (config.features is not None)
    needed = [*_named_columns(_without(config, *optional)), *pinned]
    table = Table(config.dataset, needed, _named_columns(config))
    config = _as_far_as_present(config, table, optional) if optional else config
    if config.reviews is None:
        label_and_id = filter(None, [config.label, config.id])
        _refuse_two_roles([*label_and_id, *_reply_columns(table, config)])
    if config.answer and not config.label and is_a_stores_log(table) and "label" in table:
        is_used = is_later or any(table.text("label").names)
        config = config.model_copy(update={"label": "label" if is_used else None})
    config = _with_queues_propensities(config, table)
    return table, config if config.features is None else _with_the_rest_ignored(config, table)


def free_columns(table: Table, config: Config) -> list[str]:
    """The columns with no role, in an order that does not depend on the file's."""
    taken = [*_named_columns(config), *_reply_columns(table, config), config.reviewer or ""]
    taken += model_probs.probability_columns(table, config.model_probs)
    taken += QUEUE if _is_a_queue(table) else [AUDIT] * bool(config.audit_prob)
    keys = set(map(names.key, taken))
    return sorted((name for name in table.columns if names.key(name) not in keys), key=names.key)


def model_inputs(table: Table, config: Config) -> list[str]:
    """The columns with a role that describe a case, and never its review."""
    named = [config.text, config.image, config.model_label, config.model_confidence]
    return [*filter(None, named), *model_probs.probability_columns(table, config.model_probs)]


def refuse_terms_on_feedback(terms: Terms, table: Table, config: Config) -> None:
    later = [config.label, config.reviewer, config.asked_prob, config.audit_prob]
    later += _reply_columns(table, config)
    for term in terms.on_columns:
        if names.key(term.column) in [names.key(name) for name in later if name]:
            raise InputError(
                f"{term.where}: {term.column} is not known when a case arrives, so no term can "
                "rest on it. Use a column that new cases have."
            )


def is_a_stores_log(table: Table) -> bool:
    return "decided_at" in table and "run" in table


def _reply_columns(table: Table, config: Config) -> list[str]:
    """The columns that are filled in once an expert has replied."""
    patterns = filter(
        None, [*config.replies, config.expert_confidence, config.price, config.minutes]
    )
    find = matching_columns if config.reviews is None else columns_like
    return [name for pattern in patterns for name in find(table, pattern)]


def _without(config: Config, *roles: str) -> Config:
    return config.model_copy(update={role: getattr(Config(), role) for role in roles})


def _is_a_queue(table: Table) -> bool:
    return all(name in table for name in _QUEUE_MARKS)


def _with_queues_propensities(config: Config, table: Table) -> Config:
    """The settings with a queue's own columns of propensities, which need not be named."""
    roles = ["audit_prob", "asked_prob"] if config.reviews is None else ["audit_prob"]
    roles = roles if config.label or config.outcome else roles[1:]
    taken = set(map(names.key, _named_columns(config)))
    found = [r for r in roles if r in table and r not in taken and getattr(config, r) is None]
    return config.model_copy(update={role: role for role in found if _is_a_queue(table)})


def _with_the_rest_ignored(config: Config, table: Table) -> Config:
    allowed = set(map(names.key, config.features or ()))
    rest = [name for name in free_columns(table, config) if names.key(name) not in allowed]
    if rest := [name for name in rest if name not in table.unnamed]:
        log.info(f"Not among the features, and ignored: {listing(rest)}.")
    return config.model_copy(update={"ignore": (*config.ignore, *rest)})


def _as_far_as_present(config: Config, table: Table, optional: list[str]) -> Config:
    """A later log may lack the columns that only shaped training."""
    needed = ["ignore", *["asked_prob"] * (config.reviews is not None)]
    roles = [role for role in optional if role not in needed]
    absent = [role for role in roles if (name := getattr(config, role)) and name not in table]
    if "weight" in absent:
        log.warning(f"{table.name} has no column {config.weight}, so each row counts once.")
    ignore = tuple(name for name in config.ignore if name in table)
    return _without(config, *absent).model_copy(update={"ignore": ignore})


def _named_columns(config: Config) -> list[str]:
    """The columns that the main table must have."""
    if not config.label and not config.replies:
        raise InputError(
            "A table needs --answer COL, the experts' answers, and if it has one --label COL, the "
            "true class. Or give --outcome PATTERN, the columns that say whether each was right."
        )
    if config.answer and config.outcome:
        raise InputError("Give --answer or --outcome, not both: answers already show the outcomes.")
    if not config.has_classes and (config.model_probs or config.model_label):
        raise InputError("A model of your own needs --label COL: the true class.")
    if not config.label and config.audit_prob:
        raise InputError("Audits need --label COL: the true class.")
    if config.truths is not None and not config.answer:
        raise InputError("--truths goes with --answer. For any other log, give --label COL.")
    if (config.reviews is not None or config.reviewer) and not config.replies:
        raise InputError("Add --answer COL, the column with the reviewers' answers.")
    if config.reviews is not None and not config.id:
        raise InputError("--reviews needs --id COL, the column that names a case in both files.")
    if config.model_confidence and (config.model_probs or not config.model_label):
        raise InputError("--model-confidence goes with --model-label, in place of --model-probs.")
    roles = [config.label, config.id, config.split, config.time, config.weight, config.text]
    roles += [config.image, config.audit_prob, config.model_label, config.model_confidence]
    if config.reviews is None:
        roles += [config.reviewer, config.asked_prob]
        roles += plain_names([*config.replies, config.minutes or ""])
    named = [name for name in roles if name]
    _refuse_two_roles([name for name in named if name != config.image])
    return [*named, *config.ignore]


def _refuse_two_roles(columns: list[str]) -> None:
    for position, name in enumerate(columns):
        if names.key(name) in map(names.key, columns[:position]):
            raise InputError(f"The column {name} is given two roles. Give it one.")
