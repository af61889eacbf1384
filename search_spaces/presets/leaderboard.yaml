# Every method on one backbone, under one blind protocol, at a size for a laptop. The data needs cues.
name: leaderboard
layout: leaderboard
data: scenes
questions: other  # As Teney et al. advise for comparisons: yes/no and number questions can be gamed.
# The recipe of teney-2020-small. On other questions alone, BUTD stops improving on val before 16 epochs.
model: {dropout: 0, attention_dropout: 0, lr: 1.2e-2, epochs: 16}
seeds: [0, 1, 2]
trials: 1
methods:
  # From scratch. The rungs are 0 and the published strength, and the one search trial halves their learning rate.
  butd: &scratch {epochs: 16, params: {optimizer: adamax, lr: 1.2e-2}, space: {"*": null, lr: [6e-3]}}
  adversarial: {<<: *scratch, ladder: [0, 1]}
  gradient_reversal: {<<: *scratch, ladder: [0, 1]}
  rubi: *scratch
  cf_vqa: *scratch
  reweight: *scratch
  bias_product: *scratch
  learned_mixin: *scratch
  learned_mixin_h: {<<: *scratch, ladder: [0, 0.36]}
  gge: *scratch
  css: *scratch
  ssl: {<<: *scratch, ladder: [0, 3]}
  unshuffling: {<<: *scratch, ladder: [0, 1]}
  gradient_supervision: {<<: *scratch, ladder: [0, 1]}
  gvqa: *scratch
  decomposed: *scratch
  # Fine-tuned from BUTD, at the small model's rate for that and at a tenth of it. Each goes
  # through all of the training questions, however few of them have a cue.
  actively_seeking: &tuned {epochs: 3, params: {lr: 2e-3}, space: {"*": null, lr: [2e-4]}}
  random_image: {<<: *tuned, ladder: [0, 5]}
  hint: {<<: *tuned, ladder: [0, 2], params: {lr: 2e-3, train_on: all}}
  zero_out: {<<: *tuned, ladder: [0, 2], params: {lr: 2e-3, fraction: 1}}
  scr:
    epochs: 3
    ladder: [0, 1]
    params: {lr: 2e-3, second_lr: 2e-3, train_on: all}
    space: {"*": null, lr: [2e-4], second_lr: [2e-4]}
  # Not trained.
  random_prior:
  inverted_prior: {trials: 0}
  top_answer_masked:
  logit_adjustment:  # The front that the others must beat.
