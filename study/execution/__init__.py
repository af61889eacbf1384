"""Ray: the cluster, the Tuner and the progress display. `cluster.Cluster` is the way in."""
