# The regime that the thesis was written for, at a size for a CPU: a narrow WRN that is trained with
# no augmentation until it fits its 2,000 training images. One core takes about an hour.
dataset: cifar10
train_cases: 2000
validation: 0.01
augment: none
backbone: wrn:depth=10,width=1
optimizer: sgd
momentum: 0.9
nesterov: true
weight_decay: 0.0005
lr: 0.1
schedule: cosine
batch_size: 64
epochs: 50
keep: last
expert: topk:5
rule: argmax
skill: learned
threads: 1
runs: runs/thesis-fitted

grid:
  seed: [0, 1, 2, 3, 4, 5]
  surrogate:
    lova: {alpha: [0, 0.5, 1]}
