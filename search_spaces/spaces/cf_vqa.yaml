method: trainables.methods.cf_vqa:CfVqa
epochs: 22
space:
  question_weight: {low: 0.3, high: 3, log: true}
  image_weight: {low: 0.3, high: 3, log: true}
  lr: {low: 1e-4, high: 2e-3, log: true}
