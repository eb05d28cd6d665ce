# The thesis's comparison at a size that two cores finish within an hour.
# The recipe is spelled out, so that a change to a preset leaves these results standing.
dataset: cifar10
validation: 0.1
augment: flip
backbone: cnn:32
optimizer: sgd
momentum: 0.9
nesterov: true
weight_decay: 0.0005
lr: 0.1
schedule: triangle
batch_size: 128
epochs: 3
keep: best
rule: argmax
skill: learned
threads: 1
runs: runs/thesis-cpu

grid:
  seed: [0, 1, 2]
  expert:
    topk: {k: [2, 5, 8]}
  surrogate:
    lova: {alpha: [0, 0.25, 0.5, 1, 2, 4]}
    softmax:
