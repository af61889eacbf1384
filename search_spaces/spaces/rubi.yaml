method: trainables.methods.rubi:Rubi
epochs: 22
space:
  question_weight: {low: 0.1, high: 3, log: true}
  lr: {low: 1e-4, high: 2e-3, log: true}
