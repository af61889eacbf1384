method: trainables.methods.ssl:Ssl
epochs: 40
ladder: [0, 1, 3, 12]
space:
  strength: {low: 1, high: 12, log: true}
  lr: {low: 3e-4, high: 5e-3, log: true}
