method: trainables.methods.actively_seeking:ActivelySeeking
epochs: 3
space:
  support: {low: 8, high: 128, log: true}
  steps: {low: 1, high: 5}
  step_size: {low: 1e-3, high: 1, log: true}
