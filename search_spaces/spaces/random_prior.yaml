method: trainables.methods.random_prior:RandomPrior
epochs: 1
