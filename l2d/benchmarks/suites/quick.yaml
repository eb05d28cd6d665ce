# Generated tasks, offline. The networks are small, so a loss must choose what to spend them on.
seeds: [0, 1, 2, 3, 4, 5]
tuning: [{lr: 0.01}, {lr: 0.03}, {lr: 0.1}]
losses: [ova, "lova:alpha=1", softmax, asm, separate, realizable, mixture, picce]
shared: {optimizer: adamw, weight_decay: 0, schedule: cosine, epochs: 20, batch_size: 256, keep: best}
tasks:
  one-expert:
    dataset: gaussians:8000,classes=6,radius=1.8
    backbone: mlp:32
    expert: topk:3,accuracy=0.9
  team:
    dataset: gaussians:8000,classes=10,radius=3
    backbone: mlp:16
    expert:
      - topk:2,accuracy=0.85,start=0
      - topk:2,accuracy=0.85,start=2
      - topk:2,accuracy=0.85,start=4
      - topk:2,accuracy=0.85,start=6
      - uniform:0.6
      - uniform:0.6
      - uniform:0.6
      - uniform:0.6
      - uniform:0.6
      - uniform:0.6
      - uniform:0.6
      - uniform:0.6
      - uniform:0.6
      - uniform:0.6
      - uniform:0.6
      - uniform:0.6
  by-input:
    dataset: gaussians:8000,classes=6,radius=2.2
    backbone: mlp:width=3,depth=1
    expert: region:0.5,accuracy=0.95,elsewhere=0.3
