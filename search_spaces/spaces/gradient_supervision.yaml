method: trainables.methods.gradient_supervision:GradientSupervision
ladder: [0, 0.3, 1, 10]
space:
  alignment_weight: {low: 0.1, high: 100, log: true}
  threshold: {low: 0.2, high: 0.7}
  lr: {low: 3e-4, high: 5e-3, log: true}
