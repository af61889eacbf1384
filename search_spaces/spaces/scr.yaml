method: trainables.methods.scr:Scr
epochs: 16
ladder: [0, 0.3, 1, 3, 10]
space:
  influence_weight: {low: 0.5, high: 30, log: true}
  criticism_weight: {low: 30, high: 3000, log: true}
  lr: {low: 5e-6, high: 2e-4, log: true}
  second_lr: {low: 5e-6, high: 2e-4, log: true}
