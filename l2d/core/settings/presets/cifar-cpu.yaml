# A five-layer CNN on CIFAR-10: about a minute on two cores.
dataset: cifar10
augment: flip
backbone: cnn:32
optimizer: sgd
weight_decay: 0.0005
lr: 0.1
schedule: triangle
batch_size: 128
epochs: 4
