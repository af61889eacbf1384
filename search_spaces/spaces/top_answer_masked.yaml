method: trainables.methods.top_answer_masked:TopAnswerMasked
epochs: 1
