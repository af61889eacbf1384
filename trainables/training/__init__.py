"""The one training loop, and a trial's epochs and files."""
