"""Every setting of a run, with its default and its limits."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import pydantic
from pydantic import BeforeValidator, Field

from l2d.core.errors import InputError, unknown

# The settings that name parts, and the kind of each.
PARTS = {
    "dataset": "dataset",
    "surrogate": "surrogate",
    "experts": "expert",
    "backbone": "backbone",
    "rule": "rule",
    "learner": "learner",
    "metrics": "metric",
    "callbacks": "callback",
}
# Those of them that take a list of parts.
SEVERAL = ("experts", "metrics", "callbacks")
# The settings that say what a table's columns are for.
ROLES = (
    *("label", "id", "split", "time", "weight", "answer", "reviewer", "reviews", "ignore"),
    *("text", "image", "model_probs", "text_encoder", "image_encoder", "decimal", "dates"),
    *("asked_prob", "audit_prob", "no_decision", "expert_confidence"),
    *("model_label", "model_confidence", "id_means", "missing", "literal", "outcome", "price"),
    *("category", "number", "features", "truths", "minutes"),
)
# The settings that name a table's further files.
BESIDE = ("reviews", "truths")
# The settings that say how to compute or whom to tell, and that do not make a run another run.
HARDWARE = ("device", "threads", "compile", "checkpoint_seconds", "loaders", "callbacks")

# The settings that only a network has. Naming one selects that learner.
NETWORK = (
    *("surrogate", "backbone", "preset", "epochs", "batch_size", "optimizer", "lr", "schedule"),
    *("momentum", "nesterov", "weight_decay", "patience", "keep", "precision", "augment"),
    *("redraw_answers", "compile", "clip"),
)

_ALIASES = {"expert": "experts", "answers": "answer", "metric": "metrics", "callback": "callbacks"}


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple | None) else [value]


def _augmentation(value: Any) -> Any:
    return {"True": "crop-flip", "False": "none", "None": "none"}.get(str(value), value)


Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]
Share = Annotated[float, Field(ge=0, lt=1)]
Count = Annotated[int, Field(ge=1)]
Augmentation = Annotated[Literal["none", "flip", "crop-flip"], BeforeValidator(_augmentation)]


class Config(pydantic.BaseModel):
    """The docstring under each setting is its entry in the reference."""

    model_config = pydantic.ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
    )

    preset: str = "default"
    """A named recipe that fills in the settings you leave out."""
    dataset: Any = "digits"
    """A registered data set, or a table: a path, a pattern such as `logs/*.csv`, or a list."""
    learner: Any = None
    """What is fitted. Unset: `auto` for a table, unless a setting of a network is named."""
    refit: bool = False
    """After the test, fit the stored model again on all cases but those for calibration."""
    surrogate: Any = "lova"
    """The loss."""
    experts: Annotated[list[Any] | None, BeforeValidator(_listed)] = None
    """Experts beside the data's own. Unset: `topk` on half the classes if the data has none."""
    backbone: Any = "mlp"
    """The network."""
    rule: Any = None
    """How cases are decided. Unset: `bayes` for a table or with error costs, else `argmax`."""
    seed: Annotated[int, Field(ge=0)] = 0
    """Chooses the split, simulated answers, initial weights and batch order."""
    frozen: str | None = None
    """An earlier run whose classifier is kept as it is, so that only deferral is learned."""
    costs: Any = None
    """Error costs: a file, or a matrix with a row for each true class. One may be `A*COL+B`."""
    roster: Any = None
    """Who is in, which cases and how many each may take, and at what price: a file, or its rows."""
    period: (
        Literal["minute", "hour", "day", "week", "month"] | Annotated[float, Field(gt=0)] | None
    ) = None
    """What a capacity holds for in the test: a name, or so many units of `time`. Unset: a day."""
    timezone: str = "UTC"
    """Where shifts are worked and periods begin, and where times that name no zone were read."""
    spend: Annotated[float, Field(ge=0)] | None = None
    """The most that a case may cost in prices, on average. Prices then do not count as errors."""
    skill: Literal["auto", "learned", "behaviour", "estimated"] = "auto"
    """Where q comes from: the learner, the annotator model (`behaviour`), or skill estimates."""
    calibrate: bool = False
    """Rescale class and expert probabilities on the validation cases."""
    metrics: Annotated[list[Any] | None, BeforeValidator(_listed)] = None
    """Metrics to add to the test's, such as `aurc`."""
    callbacks: Annotated[list[Any] | None, BeforeValidator(_listed)] = None
    """Parts that watch the run, such as `tensorboard`."""

    validation: Annotated[float, Field(gt=0, lt=1)] = 0.1
    """The share of cases that choose the epoch and tune rules, unless the data fixes them."""
    test: Annotated[float, Field(gt=0, lt=1)] = 0.2
    """The share of cases held out for the test, unless the data fixes them."""
    calibration: Share = 0.0
    """The share of cases set aside for rules that make a promise."""
    train_cases: Annotated[int, Field(ge=2)] | None = None
    """Train on at most this many cases."""
    answers_per_case: Count | None = None
    """Keep at most this many answers, chosen at random, of each training case."""
    redraw_answers: bool = False
    """Draw simulated training answers afresh in each epoch."""
    augment: Augmentation = "none"
    """Random mirroring of images, and shifts of up to an eighth of their size."""

    epochs: Count | None = None
    """Passes over the training cases. Unset: from 20 to 100, by the size of the data."""
    batch_size: Annotated[int, Field(ge=2)] | None = None
    """Cases in a step. Unset: from 32 to 1,024, by the size of the data."""
    optimizer: str = "adamw"
    """Any optimiser of `torch.optim`, with its own parameters, as in `rmsprop:alpha=0.9`."""
    clip: Annotated[float, Field(gt=0)] | None = None
    """Scale each step's gradient down to at most this norm."""
    lr: Annotated[float, Field(gt=0)] = 0.003
    """The peak learning rate."""
    schedule: Literal["cosine", "triangle", "constant"] = "cosine"
    """The learning rate's course, stepped per batch. `triangle` peaks a fifth of the way in."""
    momentum: Share = 0.9
    """The optimiser's momentum or first beta, if it has one."""
    nesterov: bool = True
    """Whether SGD's momentum is Nesterov's."""
    weight_decay: Annotated[float, Field(ge=0)] = 0.0
    """Weight decay, on all parameters."""
    patience: Count | None = None
    """Stop after this many epochs with no lower validation loss."""
    keep: Literal["best", "last"] = "best"
    """The epoch to keep: that of the lowest validation loss, or the last."""
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    """`auto` is bf16 for images where the hardware has it. CUDA trains fp32 as TF32."""

    device: str = "auto"
    """`cpu`, `cuda`, `cuda:1` or `mps`. `auto` takes the fastest there is."""
    threads: Count | None = None
    """CPU threads. Results repeat exactly only on a CPU, with the same number."""
    loaders: Annotated[int, Field(ge=0)] | None = None
    """Processes that read a lazy data set's inputs. Unset: by the number of cores."""
    compile: bool | None = None
    """Compile the backbone. Unset: for images on CUDA."""
    checkpoint_seconds: Annotated[float, Field(ge=0)] = 10.0
    """The least time between checkpoints, which are written at the end of an epoch."""

    label: str | None = None
    """Table: the column with the true class. Unset: it is inferred from the answers."""
    truths: Any = None
    """Table: one or more files of `l2d audit`, with their labels filled in."""
    id: str | None = None
    """Table: the column that names a case."""
    split: str | None = None
    """Table: a column of train, validation, calibration and test."""
    time: str | None = None
    """Table: a column of dates or numbers. The latest cases are the test."""
    weight: str | None = None
    """Table: how many cases of the queue each row stands for."""
    answer: Names = ()
    """Table: a column for each expert, a pattern of those, or the one that goes with `reviewer`."""
    outcome: Names = ()
    """Table: as `answer`, but holding right or wrong, or a score from 0 to 1."""
    price: str | None = None
    """Table: the columns with what each answer cost, as a pattern such as `cost_*`."""
    minutes: str | None = None
    """Table: how long each review took: a column beside `reviewer`, or a pattern of columns."""
    reviewer: str | None = None
    """Table: the column that says who gave the answer."""
    reviews: Any = None
    """Table: one or more separate files of answers, matched by `id`."""
    asked_prob: str | None = None
    """Table: the propensity of the case to go to this reviewer. Unset: fitted from the columns."""
    audit_prob: str | None = None
    """Table: the propensity of the case's truth to be found. Unset: fitted from the columns."""
    expert_confidence: str | None = None
    """Table: the columns that say how sure each expert was, as a pattern such as `sure_*`."""
    no_decision: Names = ("skip", "skipped", "unsure", "no decision")
    """Table: answers that are paid for and leave the case with the model, if no class."""
    ignore: Names = ()
    """Table: columns that are not features."""
    features: Annotated[tuple[str, ...] | None, BeforeValidator(_listed)] = None
    """Table: the only columns that may be features. Unset: all that have no role."""
    category: Names = ()
    """Table: features whose digits are codes, such as a branch's number."""
    number: Names = ()
    """Table: features that are numbers in spite of leading zeros or of much text."""
    text: str | None = None
    """Table: a column of free text."""
    image: str | None = None
    """Table: a column of image paths, relative to the table."""
    model_probs: str | tuple[str, ...] | None = None
    """Table: the columns with your own model's probabilities, or a pattern such as `p_*`."""
    model_label: str | None = None
    """Table: the column with your own model's label, which then stands."""
    model_confidence: str | None = None
    """Table: the column with the probability that your own model gives its label."""
    id_means: Literal["auto", "case", "group"] = "auto"
    """Table: whether the rows of one id are the reviews of one case, or several cases."""
    missing: Names = ()
    """Table: words that mean no label, no answer or no number, such as `pending`."""
    literal: Names = ()
    """Table: words that are a class or a name: `NA`, `c` beside `C`, or one new in `truths`."""
    text_encoder: str = "sentence-transformers/all-MiniLM-L6-v2"
    """Table: for `text`, a sentence-transformers model by hub name or folder, or `words`."""
    image_encoder: str = "timm/resnet18.a1_in1k"
    """Table: the timm model for `image`, by hub name or folder."""
    decimal: Literal["auto", "point", "comma"] = "auto"
    """Table: the decimal mark, for a file that leaves it open."""
    dates: Literal["auto", "dmy", "mdy", "ymd"] = "auto"
    """Table: the order of day, month and year, for a file that leaves it open."""

    @property
    def has_classes(self) -> bool:
        """Whether a table names classes. One of outcomes alone does not."""
        return bool(self.label or self.answer)

    @property
    def replies(self) -> tuple[str, ...]:
        """The columns or patterns that say what the experts did: answers, or else outcomes."""
        return self.answer or self.outcome


def reads_a_table(config: Mapping[str, Any]) -> bool:
    """Whether a stored config's `dataset` is a user's table."""
    return any(config.get(role) for role in ("label", "answer", "outcome"))


def setting_name(key: str) -> str:
    """The setting that a flag or config key means. `alpha` is short for `surrogate.alpha`."""
    name, dot, parameter = str(key).strip().replace("-", "_").partition(".")
    name = _ALIASES.get(name, name)
    if name == "alpha" and not dot:
        return "surrogate.alpha"
    if name not in (PARTS if dot else Config.model_fields):
        raise unknown("setting", key, [*Config.model_fields, "alpha"])
    return name + dot + parameter


def checked(settings: Mapping[str, Any]) -> Config:
    """A config, or the error for its first bad setting."""
    try:
        return Config(**settings)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        name, problem = first["loc"][0], first["msg"].removeprefix("Input ")
        raise InputError(f"The setting {name} {problem}, not {first['input']!r}.") from error
