method: trainables.methods.random_image:RandomImage
epochs: 5
ladder: [0, 1, 2, 5, 12, 20]
space:
  strength: {low: 0, high: 20}
  lr: {low: 3e-4, high: 5e-3, log: true}
