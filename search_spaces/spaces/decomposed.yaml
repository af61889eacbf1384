method: trainables.methods.decomposed:Decomposed
space:
  attention_weight: {low: 0.1, high: 10, log: true}
  routing_weight: {low: 0.1, high: 10, log: true}
  mask_weight: {low: 0.1, high: 10, log: true}
  threshold: {low: 0.05, high: 0.3}
  lr: {low: 3e-4, high: 5e-3, log: true}
