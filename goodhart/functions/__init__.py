"""Studies of a training function of the user's own."""
