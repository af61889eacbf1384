method: trainables.methods.gradient_reversal:GradientReversal
epochs: 21
ladder: [0, 1, 10, 100]
space:
  adversary_weight: {low: 1e-3, high: 1, log: true}
  reversal: {low: 0.01, high: 1, log: true}
  delay: {low: 0, high: 0.4}
  warm_up: {low: 0.05, high: 0.4}
  lr: {low: 3e-4, high: 5e-3, log: true}
