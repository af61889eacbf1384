method: trainables.methods.adversarial:Adversarial
ladder: [0, 1, 10, 100]
space:
  reversal: {low: 1e-3, high: 0.3, log: true}
  entropy_weight: {low: 5e-3, high: 25, log: true}
  lr: {low: 3e-4, high: 5e-3, log: true}
