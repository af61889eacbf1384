"""What `run` was asked for, as far as that is the same for every task."""
