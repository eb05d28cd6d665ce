# Real people's answers. The data is downloaded, and `hatespeech` needs the extra `pretrained`.
seeds: [0, 1, 2]
tuning: [{lr: 0.003}, {lr: 0.01}]
losses: [ova, "lova:alpha=1", softmax, asm, separate, realizable, mixture, picce]
shared: {optimizer: adamw, weight_decay: 0.01, schedule: cosine, keep: best, precision: fp32}
tasks:
  hatespeech:
    dataset: hatespeech
    backbone: linear
    epochs: 40
    batch_size: 512
  cifar10n:
    dataset: cifar10n
    backbone: cnn:8
    train_cases: 10000
    augment: flip
    epochs: 3
    batch_size: 128
