method: trainables.methods.unshuffling:Unshuffling
ladder: [0, 0.01, 1, 100]
space:
  strength: {low: 1e-3, high: 1e3, log: true}
  environments: {low: 2, high: 18}
  lr: {low: 3e-4, high: 5e-3, log: true}
