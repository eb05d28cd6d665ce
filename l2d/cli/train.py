"""`l2d train`."""

from typing import Annotated

from l2d.cli import options
from l2d.cli.options import Several, flag, option, repeatable
from l2d.cli.summary import print_result

SECTIONS = {
    "A review log": ("dataset", "label", "answer", "reviewer", "id", "time", "ignore", "text"),
    "More of its columns": (
        *("reviews", "truths", "split", "weight", "asked_prob", "audit_prob", "image"),
        *("minutes", "category", "number"),
    ),
    "A model that you have already": ("model_probs", "model_label", "model_confidence", "frozen"),
    "Experts that are models": ("outcome", "price", "expert_confidence", "spend"),
    "How cases are decided": ("rule", "roster", "period", "timezone", "costs", "learner", "refit"),
    "Losses and networks": (
        *("surrogate", "alpha", "expert", "backbone", "preset", "epochs", "batch_size", "lr"),
        *("metric", "callback"),
    ),
}


def train(
    dataset: Annotated[
        Several, option("SPEC|PATH", "A data set, or your own table. Repeatable for tables.")
    ] = None,
    learner: Annotated[
        str | None, option("SPEC", "auto, linear, trees, kernel or network.")
    ] = None,
    refit: Annotated[
        bool | None, flag("--refit", "After the test, fit again on all cases.")
    ] = None,
    surrogate: Annotated[str | None, option("SPEC", "The loss, such as lova:alpha=1.")] = None,
    alpha: Annotated[float | None, option("A", "The surrogate's alpha.")] = None,
    expert: Annotated[Several, repeatable("SPEC", "An expert, such as topk:5.")] = None,
    backbone: Annotated[str | None, option("SPEC", "The network, such as wrn:depth=28.")] = None,
    rule: Annotated[str | None, option("SPEC", "How cases are decided, such as bayes.")] = None,
    preset: Annotated[str | None, option("NAME", "A named recipe. See: l2d list presets.")] = None,
    config: Annotated[
        str | None, option("FILE|RUN", "A YAML file of settings, or a run to repeat.")
    ] = None,
    assignments: options.Set = None,
    epochs: Annotated[int | None, option("N", "Passes over the training cases.")] = None,
    batch_size: Annotated[int | None, option("N", "Cases in a step.")] = None,
    lr: Annotated[float | None, option("X", "The peak learning rate.")] = None,
    seed: Annotated[int | None, option("N", "Chooses the split, answers and weights.")] = None,
    device: options.Device = None,
    runs: options.Runs = None,
    resume: Annotated[str | None, option("RUN", "Continue a run that was stopped.")] = None,
    frozen: Annotated[
        str | None, option("RUN", "Keep this run's classifier; learn to defer.")
    ] = None,
    metric: options.Metric = None,
    callback: Annotated[Several, repeatable("SPEC", "A watcher, such as tensorboard.")] = None,
    costs: options.Costs = None,
    roster: options.Roster = None,
    spend: options.Spend = None,
    period: options.Period = None,
    timezone: options.Timezone = None,
    label: Annotated[str | None, option("COL", "The true class. Default: inferred.")] = None,
    truths: options.Truths = None,
    id: Annotated[str | None, option("COL", "The name of a case.")] = None,
    split: Annotated[str | None, option("COL", "Train, validation or test.")] = None,
    time: Annotated[str | None, option("COL", "Test on the latest cases.")] = None,
    weight: Annotated[str | None, option("COL", "How many cases a row stands for.")] = None,
    answer: Annotated[Several, repeatable("COL", "An expert's answers, or 'answer_*'.")] = None,
    outcome: Annotated[
        Several, option("PATTERN", "How right each expert was, such as 'right_*'.")
    ] = None,
    price: Annotated[
        str | None, option("PATTERN", "What each answer cost, such as 'cost_*'.")
    ] = None,
    minutes: Annotated[str | None, option("COL", "How long each review took.")] = None,
    reviewer: Annotated[str | None, option("COL", "Who gave the answer.")] = None,
    reviews: Annotated[Several, repeatable("FILE", "A separate file of answers.")] = None,
    asked_prob: Annotated[str | None, option("COL", "The propensity of this review.")] = None,
    audit_prob: Annotated[str | None, option("COL", "The propensity of an audit.")] = None,
    expert_confidence: Annotated[
        str | None, option("PATTERN", "How sure each expert was, such as 'sure_*'.")
    ] = None,
    ignore: Annotated[Several, repeatable("COL", "Not a feature.")] = None,
    category: Annotated[Several, repeatable("COL", "A feature whose digits are codes.")] = None,
    number: Annotated[Several, repeatable("COL", "A feature that is a number after all.")] = None,
    text: Annotated[str | None, option("COL", "Free text.")] = None,
    image: Annotated[str | None, option("COL", "Paths of images.")] = None,
    model_probs: Annotated[
        Several, repeatable("PATTERN", "Your own model's probabilities, such as 'p_*'.")
    ] = None,
    model_label: Annotated[str | None, option("COL", "Your own model's label.")] = None,
    model_confidence: Annotated[str | None, option("COL", "How sure it is of that label.")] = None,
    details: options.Details = False,
    json: options.Json = False,
) -> None:
    """Train a model that defers, test it, and store it as a run folder."""
    settings = options.keywords(locals())

    import l2d
    from l2d.evaluation.summary import stored_summary
    from l2d.runs.folder import RunFolder

    run = l2d.train(**settings)
    test = stored_summary(RunFolder(run))
    print_result({"run": str(run.path), "config": run.config, "test": test}, json, details)
