# The thesis's experts, seeds and recipe: 294 runs of WRN-28-4, for GPUs.
# Its text gives no values of alpha, so those are ours.
# With `preset: cifar-fast` the same grid trains a shallow network for a few epochs.
preset: thesis
skill: learned
runs: runs/thesis

grid:
  seed: [0, 1, 2, 3, 4, 5]
  expert:
    topk: {k: [2, 3, 4, 5, 6, 7, 8]}
  surrogate:
    lova: {alpha: [0, 0.25, 0.5, 1, 2, 4]}
    softmax:

# Read only by `l2d sweep --slurm`.
slurm:
  gpus_per_node: 1
  cpus_per_task: 4
  time: 60
