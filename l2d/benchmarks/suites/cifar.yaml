# CIFAR-10 at full size, for a GPU. No results are stored yet, so the baselines are trained too.
seeds: [0, 1, 2]
tuning: [{lr: 0.05}, {lr: 0.1}, {lr: 0.2}]
losses: [ova, "lova:alpha=1", softmax, asm, separate, realizable, mixture, picce]
shared:
  backbone: cnn:64
  augment: flip
  optimizer: sgd
  weight_decay: 0.001
  schedule: triangle
  batch_size: 512
  epochs: 8
tasks:
  one-expert:
    dataset: cifar10
    expert: topk:5,accuracy=1
  team:
    dataset: cifar10
    expert: ["topk:3,accuracy=0.95,start=0", "topk:3,accuracy=0.95,start=3", "topk:3,accuracy=0.95,start=6"]
  people:
    dataset: cifar10n
