# A network for tables and other feature vectors, at any size.
surrogate: separate
backbone: mlp:128,dropout=0.3
rule: bayes
optimizer: adamw
lr: 0.002
weight_decay: 0.1
patience: 20
