# Shrestha et al. (2020), "A negative case analysis of visual grounding methods for VQA".
# HINT takes the cue set "attention" and SCR "explanations". Each takes the other's before derived cues.
# Add --set retrain_on=DATA for the VQA v2 columns and Figure 2.
name: shrestha-2020
layout: shrestha-2020
data: data/vqa-cp
model: updn
seeds: [0, 1, 2, 3, 4]
resources: {cpu: 4, gpu: 1}
pretrain: {epochs: 40, epoch: last}
methods:
  butd: {epochs: 40}
  hint: &hint {method: hint, ladder: [0, 2]}
  hint_irrelevant: {<<: *hint, params: {cues: irrelevant}}
  hint_fixed_random: {<<: *hint, params: {cues: fixed_random}}
  hint_variable_random: {<<: *hint, params: {cues: variable_random}}
  hint_all_questions: {<<: *hint, params: {train_on: all}}
  # rank_as_region repeats an index slip of the paper's code.
  scr: &scr {method: scr, ladder: [0, 1], params: {rank_as_region: true}}
  scr_irrelevant: {<<: *scr, params: {rank_as_region: true, cues: irrelevant}}
  scr_fixed_random: {<<: *scr, params: {rank_as_region: true, cues: fixed_random}}
  scr_variable_random: {<<: *scr, params: {rank_as_region: true, cues: variable_random}}
  scr_all_questions: {<<: *scr, params: {rank_as_region: true, train_on: all}}
  zero_out: &zero_out {method: zero_out, ladder: [0, 2]}
  zero_out_variable: {<<: *zero_out, params: {subset: variable}}
  zero_out_10: {<<: *zero_out, params: {fraction: 0.1}}
  zero_out_50: {<<: *zero_out, params: {fraction: 0.5}}
  zero_out_100: {<<: *zero_out, params: {fraction: 1}}
