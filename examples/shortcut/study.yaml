name: shortcut
train: shortcut:train
labels: labels.csv
baseline: plain
seeds: [0, 1, 2]
methods:
  plain: {params: {lr: 0.3}}
  shrink: {params: {lr: 0.3}, ladder: [0, 0.01, 0.1, 1]}
