method: trainables.methods.hint:Hint
epochs: 12
ladder: [0, 0.5, 2, 8, 20]
space:
  strength: {low: 0.1, high: 20, log: true}
  lr: {low: 5e-6, high: 2e-4, log: true}
