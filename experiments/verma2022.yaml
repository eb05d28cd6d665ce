# OvA and softmax in the setting of Verma & Nalisnick (2022), for GPUs.
#
# Their logs (github.com/rajevv/OvA-L2D), in %, as mean ± sd over five seeds:
#
#   expert   OvA system     coverage   softmax system   coverage
#   topk:3   85.69 ± 0.66   86.8       87.37 ± 1.74     75.2
#   topk:5   89.00 ± 1.02   64.3       89.50 ± 0.50     58.4
#   topk:7   94.05 ± 0.40   40.1       93.30 ± 0.65     45.2
#   topk:9   98.18 ± 0.15   18.5       97.28 ± 0.55     22.2
#
# Their classifier alone has about 85%. Their expert "k" knows k + 1 classes; the names here are
# ours. They draw answers afresh for each batch, which is once an epoch for any one case.
# Their logarithms are to base 2. That multiplies the loss's gradient by 1.4427 and leaves weight
# decay alone, so the learning rate is raised and the decay lowered by that factor.
preset: thesis
lr: 0.14427
weight_decay: 0.00034657
redraw_answers: true
runs: runs/verma2022

grid:
  seed: [0, 1, 2, 3, 4]
  expert:
    topk: {k: [3, 5, 7, 9], accuracy: 1}
  surrogate: [ova, softmax]
