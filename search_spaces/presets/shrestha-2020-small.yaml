# shrestha-2020 for a laptop, sized for 30,000 training questions of which 500 have a cue.
# Each method has the paper's epochs and learning rate. Its batches are smaller, so that it also
# takes about as many steps. If more of your questions have a cue, enlarge the batches to match.
name: shrestha-2020-small
layout: shrestha-2020
data: scenes
model: {dropout: 0, attention_dropout: 0, lr: 1.2e-2}  # The backbone of teney-2020-small.
seeds: [0, 1, 2]
pretrain: {epochs: 20, epoch: last}
methods:
  butd: {epochs: 20}
  # About 1,200 steps.
  hint: &hint {method: hint, ladder: [0, 2], params: &small_batches {batch_size: 5}}
  hint_irrelevant: {<<: *hint, params: {<<: *small_batches, cues: irrelevant}}
  hint_fixed_random: {<<: *hint, params: {<<: *small_batches, cues: fixed_random}}
  hint_variable_random: {<<: *hint, params: {<<: *small_batches, cues: variable_random}}
  # About 1,000 steps. rank_as_region repeats an index slip of the paper's code.
  scr: &scr {method: scr, ladder: [0, 1], params: &slip {batch_size: 8, rank_as_region: true}}
  scr_irrelevant: {<<: *scr, params: {<<: *slip, cues: irrelevant}}
  scr_fixed_random: {<<: *scr, params: {<<: *slip, cues: fixed_random}}
  scr_variable_random: {<<: *scr, params: {<<: *slip, cues: variable_random}}
  # 96 steps, on as many questions as their 1% of VQA-CP.
  zero_out: &zero_out {method: zero_out, ladder: [0, 2], params: &their_subset {fraction: 0.144, lr: 2e-4}}
  zero_out_variable: {<<: *zero_out, params: {<<: *their_subset, subset: variable}}
