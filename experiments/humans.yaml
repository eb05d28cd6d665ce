# The methods on data with real human answers. `hatespeech` needs the extra `pretrained`.
rule: bayes
runs: runs/humans

grid:
  - dataset: [compas, hatespeech, cifar10h]
    seed: [0, 1, 2]
    surrogate: [lova, ova, softmax, asm, separate]
  # This is the slow one.
  - dataset: cifar10n
    seed: [0, 1, 2]
    surrogate: [lova, softmax, separate]
  # These give no probabilities and take no missing answers; `realizable` takes one expert.
  - dataset: [hatespeech, cifar10h]
    seed: [0, 1, 2]
    surrogate: [realizable, mixture]
    rule: argmax
