# The thesis's recipe: WRN-28-4 on CIFAR-10 for up to 200 epochs. For a GPU.
# Where the thesis is silent (width, Nesterov, epochs, patience) it follows Verma & Nalisnick.
dataset: cifar10
validation: 0.1
augment: none
backbone: wrn:depth=28,width=4
optimizer: sgd
momentum: 0.9
nesterov: true
weight_decay: 0.0005
lr: 0.1
schedule: cosine
batch_size: 1024
epochs: 200
patience: 50
keep: best
