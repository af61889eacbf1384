# The baselines of Teney et al. (2020) and their random-image regularizer, for any --data.
name: random-image
data: scenes
seeds: [0, 1, 2]
pretrain: {epochs: 10}
methods:
  butd: {epochs: 10}
  random_prior:
  inverted_prior:
  top_answer_masked:
  random_image: {ladder: [0, 1, 2, 5, 12], refine: 2, epochs: 3}
