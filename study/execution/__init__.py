"""Ray: the cluster, the Tuner and the progress display."""
