# Every key that the first release offered, but for `pretrain.from`, which a test sets. Never edit this file.
name: frozen
data: data
model:
  base: small
  embedding: 6
  hidden: 16
  heads: 1
  attention_layer: false
  tokeniser: butd
  embedding_dropout: 0
  attention_dropout: 0.2
  joint_dropout: 0
  dropout: 0.1
  output_bias: -3
  optimizer: adamax
  lr: 0.02
  fine_tune_lr: 0.01
  batch_size: 16
  clip: 0.25
  epochs: 4
  grouped_batches: true
  shared_dropout: true
objective: all
questions: all
seeds: [0, 1]
search_seeds: [0, 1]
sampler: tpe
trials: 0
prune: false
tolerance: 2
pretrain: {epochs: 4, params: {dropout: 0.1}}
retrain_on: unshifted
layout: teney-2020
resources: {cpu: 1, gpu: 0}
max_concurrent: 1
retries: 2
methods:
  butd: {epochs: 4, trials: 1, space: {lr: {low: 0.01, high: 0.05, log: true}, dropout: null, optimizer: [adam, adamax]}}
  inverted_prior:
  random_image: {ladder: [0, 5], refine: 1, epochs: 2}
  rubi: {epochs: 2, params: {batch_size: 4}}
  mine: {method: "every_hook:EveryHook", ladder: [1], epochs: 2}
  cued: {method: "every_hook:Cued", epochs: 2, params: {cue_set: attention, cues: relevant, train_on: cues, batch_size: 8}}
