# shrestha-2020 for a laptop, sized for 30,000 training questions of which half have a cue.
# Where the data has explanations, HINT and SCR take those, and so take fewer steps. Otherwise
# each method takes about as many steps as in the paper, at the paper's learning rate.
name: shrestha-2020-small
layout: shrestha-2020
data: scenes
# Without dropout, so that the small model fits its training set, as theirs does.
model: {dropout: 0, attention_dropout: 0, lr: 1.2e-2}
seeds: [0, 1, 2]
pretrain: {epochs: 40, epoch: last}
methods:
  butd: {epochs: 40}
  # 1,248 steps.
  hint: &hint {method: hint, ladder: [0, 2], epochs: 4, params: &small_batches {batch_size: 48}}
  hint_irrelevant: {<<: *hint, params: {<<: *small_batches, cues: irrelevant}}
  hint_fixed_random: {<<: *hint, params: {<<: *small_batches, cues: fixed_random}}
  hint_variable_random: {<<: *hint, params: {<<: *small_batches, cues: variable_random}}
  # 936 steps. rank_as_region repeats an index slip of the paper's code.
  scr: &scr {method: scr, ladder: [0, 1], epochs: 3, params: &slip {<<: *small_batches, rank_as_region: true}}
  scr_irrelevant: {<<: *scr, params: {<<: *slip, cues: irrelevant}}
  scr_fixed_random: {<<: *scr, params: {<<: *slip, cues: fixed_random}}
  scr_variable_random: {<<: *scr, params: {<<: *slip, cues: variable_random}}
  # 96 steps, on as many questions as their 1% of VQA-CP.
  zero_out: &zero_out {method: zero_out, ladder: [0, 2], params: &their_subset {fraction: 0.144, lr: 2e-4}}
  zero_out_variable: {<<: *zero_out, params: {<<: *their_subset, subset: variable}}
