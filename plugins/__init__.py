"""The built-in parts, registered as any other plugin's are."""

import l2d

# For each kind: the name, the class within that kind's package, and the summary.
_PARTS = {
    "surrogate": [
        ("lova", "one_vs_all:LOvA", "Leveraged one-vs-all (ter Steege, 2023)."),
        ("ova", "one_vs_all:OvA", "One-vs-all (Verma & Nalisnick, 2022)."),
        ("softmax", "softmax:Softmax", "One softmax over all scores (Mozannar & Sontag, 2020)."),
        ("asm", "two_heads:AsymmetricSoftmax", "Asymmetric softmax (Cao et al., 2023)."),
        ("separate", "two_heads:Separate", "A classifier and a head per expert (Raghu et al.)."),
        ("realizable", "system:Realizable", "The team's likelihood (Mozannar et al., 2023)."),
        ("mixture", "system:Mixture", "A gate over model and experts (after Hemmer et al.)."),
        ("picce", "picce:PiCCE", "Only the best-scored right expert counts (Liu et al., 2026)."),
        (
            "smoothing_free",
            "smoothing_free:SmoothingFree",
            "Prices without label smoothing (Liu et al.).",
        ),
        ("triage", "triage:Triage", "The classifier learns only where it leads (Okati et al.)."),
        (
            "two_stage",
            "two_stage:TwoStage",
            "Comp-sum losses over a fixed classifier (Mao et al.).",
        ),
        ("one_stage", "one_stage:OneStage", "Ranks labels and experts (Montreuil et al., 2025)."),
        (
            "population",
            "population:Population",
            "Experts encoded from their answers (Tailor et al.).",
        ),
        ("ww", "margin:WestonWatkins", "Weston & Watkins: a margin over every rival."),
        ("cs", "margin:CrammerSinger", "Crammer & Singer: a margin over the best rival."),
        ("llw", "margin:LeeLinWahba", "Lee, Lin & Wahba: centred scores, rivals pushed down."),
    ],
    "expert": [
        ("topk", "by_class:TopK", "Simulated: knows k classes and guesses on the rest."),
        ("uniform", "by_class:Uniform", "Simulated: one accuracy on all classes."),
        ("confusion", "by_class:Confusion", "Simulated: answers from a confusion matrix."),
        (
            "superclass",
            "superclass:Superclass",
            "Simulated: knows some of CIFAR-100's superclasses.",
        ),
        ("region", "by_input:Region", "Simulated: good on one side of the input space."),
    ],
    "backbone": [
        ("wrn", "wide_resnet:WideResNet", "Wide residual network (Zagoruyko & Komodakis, 2016)."),
        ("cnn", "cnn:SmallCNN", "Five convolutions: fast on a CPU."),
        (
            "torchvision",
            "torchvision_models:Torchvision",
            "A torchvision model, pretrained or not.",
        ),
        ("timm", "timm_models:Timm", "A timm model, pretrained or not."),
        ("mlp", "dense:MLP", "Fully connected layers."),
        ("linear", "dense:Linear", "One linear layer."),
    ],
    "rule": [
        ("argmax", "argmax:Argmax", "The largest score wins; a tie defers."),
        ("bayes", "gain:Bayes", "Defer wherever an expert is expected to cost no more."),
        ("budget", "gain:Budget", "Defer at most a share of the cases, those that gain most."),
        ("capacity", "gain:Capacity", "The largest total gain within each expert's capacity."),
        ("consult", "consult:Consult", "Combine answers with the model; ask where that pays."),
        ("confidence", "confidence:Confidence", "Defer below a threshold tuned on validation."),
        ("guarantee", "guarantee:Guarantee", "Bound the model's error on the cases it keeps."),
        ("conformal", "conformal:Conformal", "A set that holds the right experts, and its vote."),
        ("panel", "panel:Panel", "The K best of the model and the experts vote."),
        ("open_panel", "panel:OpenPanel", "The K best of the labels and the experts vote."),
    ],
    "learner": [
        ("auto", "auto:Auto", "Picks or blends linear, trees and kernel by cross-validation."),
        ("linear", "linear:Linear", "Logistic regression."),
        ("trees", "trees:Trees", "Gradient-boosted trees."),
        ("kernel", "kernel:Kernel", "Ridge classification with a Gaussian kernel."),
        ("network", "network:Network", "A backbone, trained with a surrogate."),
    ],
    "dataset": [
        ("digits", "digits:Digits", "Handwritten digits with the lower rows hidden. Offline."),
        ("gaussians", "gaussians:Gaussians", "Generated, with a known posterior. Offline."),
        ("cifar10", "cifar10:Cifar10", "CIFAR-10 (Krizhevsky, 2009)."),
        ("cifar10n", "cifar10n:Cifar10N", "CIFAR-10 with three human labels (Wei et al., 2022)."),
        ("cifar10h", "cifar10h:Cifar10H", "CIFAR-10 with crowd votes (Peterson et al., 2019)."),
        ("cifar100", "cifar100:Cifar100", "CIFAR-100 (Krizhevsky, 2009)."),
        ("folder", "folder:ImageFolder", "Your images, in a folder for each class, read lazily."),
        ("compas", "compas:Compas", "Reoffending, judged by 400 people (Dressel & Farid, 2018)."),
        ("hatespeech", "hatespeech:HateSpeech", "Tweets with crowd votes (Davidson et al., 2017)."),
    ],
    "metric": [
        ("aurc", "aurc:AURC", "Area under the model's risk-coverage curve. Lower is better."),
    ],
    "callback": [
        ("tensorboard", "to_tensorboard:TensorBoard", "Writes curves and figures for TensorBoard."),
        ("mlflow", "to_mlflow:MLflow", "Logs settings, curves and figures to MLflow."),
    ],
}


@l2d.hookimpl
def l2d_register(registry: l2d.Registry) -> None:
    for kind, parts in _PARTS.items():
        for name, target, summary in parts:
            registry.add(kind, name, f"l2d_plugins.{kind}s.{target}", summary=summary)
