# A wider five-layer CNN and a short schedule on CIFAR-10. For sweeps on a GPU.
dataset: cifar10
augment: flip
backbone: cnn:64
optimizer: sgd
weight_decay: 0.001
lr: 0.2
schedule: triangle
batch_size: 512
epochs: 8
