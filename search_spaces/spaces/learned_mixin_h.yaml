method: trainables.methods.learned_mixin_h:LearnedMixinH
epochs: 15
ladder: [0, 0.1, 0.36, 1.5]
space:
  strength: {low: 0.02, high: 1.5, log: true}
  lr: {low: 3e-4, high: 5e-3, log: true}
