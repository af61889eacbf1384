method: trainables.methods.logit_adjustment:LogitAdjustment
epochs: 1
ladder: [0, 0.25, 0.5, 0.75, 1, 1.5, 2]
