# A tour on the generated scenes, which are built to have a misleading prior.
# It illustrates the product and is no evidence for or against a method.
name: demo
data: scenes
seeds: [0, 1, 2]  # With fewer, a verdict is seldom more than undecided.
pretrain: {epochs: 8}
methods:
  butd: {epochs: 8, trials: 1}
  inverted_prior:
  top_answer_masked:
  random_image: {ladder: [0, 2, 5, 12], refine: 1, trials: 1, epochs: 3}
