# shrestha-2020 with the small model and fewer epochs. A small data set has few questions with cues,
# so batches are small too: at the paper's 384, an epoch would be a step or two.
name: shrestha-2020-small
layout: shrestha-2020
data: scenes
seeds: [0, 1, 2]
pretrain: {epochs: 10, epoch: last}
methods:
  butd: {epochs: 10}
  hint: &hint {method: hint, ladder: [0, 2], epochs: 5, params: {batch_size: 8}}
  hint_irrelevant: {<<: *hint, params: {batch_size: 8, cues: irrelevant}}
  hint_fixed_random: {<<: *hint, params: {batch_size: 8, cues: fixed_random}}
  hint_variable_random: {<<: *hint, params: {batch_size: 8, cues: variable_random}}
  hint_all_questions: {<<: *hint, epochs: 2, params: {train_on: all}}
  # rank_as_region repeats an index slip of the paper's code.
  scr: &scr {method: scr, ladder: [0, 1], epochs: 5, params: {rank_as_region: true, batch_size: 8}}
  scr_irrelevant: {<<: *scr, params: {rank_as_region: true, batch_size: 8, cues: irrelevant}}
  scr_fixed_random: {<<: *scr, params: {rank_as_region: true, batch_size: 8, cues: fixed_random}}
  scr_variable_random: {<<: *scr, params: {rank_as_region: true, batch_size: 8, cues: variable_random}}
  scr_all_questions: {<<: *scr, epochs: 2, params: {rank_as_region: true, train_on: all}}
  zero_out: &zero_out {method: zero_out, ladder: [0, 2], epochs: 3, params: {batch_size: 32}}
  zero_out_variable: {<<: *zero_out, params: {batch_size: 32, subset: variable}}
  zero_out_10: {<<: *zero_out, params: {batch_size: 32, fraction: 0.1}}
  zero_out_100: {<<: *zero_out, params: {batch_size: 32, fraction: 1}}
