# Every method on one backbone, under one blind protocol, at a size for a laptop. The data needs cues.
# Each method gets the same number of search trials, and a ladder of 0, the published strength and a greater one.
name: leaderboard
layout: leaderboard
data: scenes
seeds: [0, 1, 2]
search_seeds: [0]
trials: 1
pretrain: {epochs: 8}
methods:
  # From scratch. The learning rate is searched from a third of the small model's to three times it.
  butd: &scratch {epochs: 8, space: {lr: {low: 2e-3, high: 1.8e-2, log: true}}}
  adversarial: {<<: *scratch, ladder: [0, 1, 30]}
  reweight: *scratch
  bias_product: *scratch
  learned_mixin: *scratch
  learned_mixin_h: {<<: *scratch, ladder: [0, 0.36, 1.5]}
  unshuffling: {<<: *scratch, ladder: [0, 1, 30]}
  gradient_supervision: {<<: *scratch, ladder: [0, 1, 10]}
  gvqa: *scratch
  decomposed: *scratch
  css: *scratch
  # These come with optimisers for larger models and longer runs, and take the small model's instead.
  rubi: &recipe {<<: *scratch, params: {optimizer: adamax, lr: 6e-3}}
  cf_vqa: *recipe
  gge: *recipe
  gradient_reversal: {<<: *recipe, ladder: [0, 1, 30]}
  ssl: {<<: *recipe, ladder: [0, 3, 12]}
  # Fine-tuned. Those that see a small part of the data take small batches, to get a useful number of steps.
  random_image: {epochs: 3, ladder: [0, 5, 12]}
  zero_out: {epochs: 3, ladder: [0, 2, 8], params: {batch_size: 32}}
  hint: {epochs: 5, ladder: [0, 2, 20], params: {batch_size: 8}}
  scr: {epochs: 5, ladder: [0, 1, 10], params: {batch_size: 8}}
  actively_seeking: {epochs: 2}
  # Not trained.
  random_prior:
  inverted_prior:
  top_answer_masked:
