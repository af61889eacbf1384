# The services, and the demo on a CPU cluster of its own.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: goodhart
resources: [../../services, ../../ray]
components: [../../components/cpu, ../../components/one-shot, ../../components/image]
patches:
  - target: {kind: RayJob}
    patch: |-
      - op: replace
        path: /spec/entrypoint
        value: goodhart run demo --out /shared/studies/demo
