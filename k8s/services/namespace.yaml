apiVersion: v1
kind: Namespace
metadata:
  name: goodhart
  labels:
    # Not enforced, since the containers that KubeRay adds to a pod are not ours to configure.
    pod-security.kubernetes.io/warn: restricted
