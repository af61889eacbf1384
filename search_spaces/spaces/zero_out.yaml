method: trainables.methods.zero_out:ZeroOut
epochs: 8
ladder: [0, 0.5, 2, 8]
space:
  strength: {low: 0.25, high: 8, log: true}
  fraction: {low: 0.005, high: 1, log: true}
  lr_on_all: {low: 5e-7, high: 1e-5, log: true}
