method: trainables.methods.inverted_prior:InvertedPrior
epochs: 1
space:
  threshold: {low: 0.001, high: 0.1, log: true}
