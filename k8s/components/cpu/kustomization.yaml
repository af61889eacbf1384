apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: RayCluster}
    patch: |-
      - op: remove
        path: /spec/workerGroupSpecs/0/template/spec/tolerations
      - op: replace
        path: /spec/workerGroupSpecs/0/template/spec/containers/0/resources
        value:
          requests: {cpu: "4", memory: 12Gi}
          limits: {cpu: "4", memory: 12Gi}
      - op: replace
        path: /spec/workerGroupSpecs/0/template/spec/volumes/1/emptyDir/sizeLimit
        value: 4Gi
