method: trainables.methods.css:Css
epochs: 30
space:
  visual_share: {low: 0, high: 1}
  lr: {low: 3e-4, high: 5e-3, log: true}
