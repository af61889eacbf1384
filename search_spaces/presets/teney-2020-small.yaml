# teney-2020 with the small model, fewer rungs and fewer epochs.
name: teney-2020-small
layout: teney-2020
data: scenes
# On the real sample BUTD does best on val with these, and stops improving there before 20 epochs.
model: {dropout: 0, attention_dropout: 0, lr: 1.2e-2}
seeds: [0, 1, 2]
pretrain: {epochs: 20, epoch: last}
methods:
  random_prior:
  inverted_prior:
  butd: {epochs: 20}
  top_answer_masked:
  logit_adjustment:
  random_image: {ladder: [0, 1, 2, 3, 5, 8, 12], epochs: 2}
