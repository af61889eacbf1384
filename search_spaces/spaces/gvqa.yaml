method: trainables.methods.gvqa:Gvqa
space:
  clusters: {low: 20, high: 100}
  lr: {low: 3e-4, high: 5e-3, log: true}
