# teney-2020 with the small model, fewer rungs and fewer epochs.
name: teney-2020-small
layout: teney-2020
data: scenes
seeds: [0, 1, 2]
pretrain: {epochs: 10, epoch: last}
methods:
  random_prior:
  inverted_prior:
  butd: {epochs: 10}
  top_answer_masked:
  random_image: {ladder: [0, 1, 2, 3, 5, 8, 12], epochs: 2}
