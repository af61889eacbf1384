# Turns the RayCluster into the cluster of a RayJob, so that it is described once.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [job.yaml]
patches:
  - target: {kind: RayCluster}
    patch: |-
      - op: add
        path: /metadata/annotations
        value: {config.kubernetes.io/local-config: "true"}
replacements:
  - source: {kind: RayCluster, fieldPath: spec}
    targets:
      - select: {kind: RayJob}
        fieldPaths: [spec.rayClusterSpec]
        options: {create: true}
