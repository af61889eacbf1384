method: trainables.methods.butd:Baseline
space:
  lr: {low: 3e-4, high: 5e-3, log: true}
  dropout: {low: 0.2, high: 0.6}
