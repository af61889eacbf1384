# Teney et al. (2020), "On the value of out-of-distribution testing: an example of Goodhart's law".
# Add --set retrain_on=DATA for the VQA v2 columns, and run again with --set questions=other for Table 3.
name: teney-2020
layout: teney-2020
data: data/vqa-cp
model: butd
seeds: [0, 1, 2]
resources: {cpu: 4, gpu: 1}
pretrain: {epochs: 25, epoch: last}
methods:
  random_prior:
  inverted_prior:
  butd: {epochs: 25}
  top_answer_masked:
  random_image:
    ladder: [0, 1, 2, 3, 4, 5, 6, 8, 10, 12]
    epochs: 5  # The paper does not say.
