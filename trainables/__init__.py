"""BUTD, the methods that debias it, the one training loop and its Ray Tune trainable."""
