"""What each command does, for the command line and Python alike."""
