# Teams of one to eight simulated specialists, each right 90% of the time on three digits.
dataset: digits
backbone: mlp:128
epochs: 100
rule: bayes
runs: runs/teams

grid:
  seed: [0, 1, 2]
  surrogate: [ova, lova, softmax, asm, separate]
  expert:
    - [&a "topk:3,accuracy=0.9,start=0"]
    - [*a, &b "topk:3,accuracy=0.9,start=3"]
    - [*a, *b, &c "topk:3,accuracy=0.9,start=6"]
    - [*a, *b, *c, &d "topk:3,accuracy=0.9,start=9"]
    - [*a, *b, *c, *d, &e "topk:3,accuracy=0.9,start=2"]
    - [*a, *b, *c, *d, *e, &f "topk:3,accuracy=0.9,start=5"]
    - [*a, *b, *c, *d, *e, *f, &g "topk:3,accuracy=0.9,start=8"]
    - [*a, *b, *c, *d, *e, *f, *g, "topk:3,accuracy=0.9,start=1"]
