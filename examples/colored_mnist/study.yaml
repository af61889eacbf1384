# Both methods have the settings that Arjovsky et al. published. They chose IRM's with the test set.
name: colored-mnist
train: irm:train
labels: labels.csv
baseline: erm
seeds: [0, 1, 2]
methods:
  erm:
    params: {hidden: 256, l2: 0.001, lr: 0.001, steps: 500, report_every: 25}
  irm:
    params: {hidden: 390, l2: 0.00110795, lr: 0.00048985, anneal: 190, steps: 500, report_every: 25}
    ladder: [0, 91257]
