# Keeps data sets and studies in two buckets, in place of the shared volumes. Put your buckets' names
# in place of goodhart-shared and goodhart-sealed. docs/kubernetes.md says which keys each pod gets.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: PersistentVolumeClaim, name: shared|sealed|sighted}
    patch: |-
      {$patch: delete, apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: any}}
  - target: {kind: RayCluster}
    patch: |-
      - op: add
        path: /spec/headGroupSpec/template/spec/containers/0/envFrom
        value: [{secretRef: {name: driver-keys}}]
      - op: replace
        path: /spec/headGroupSpec/template/spec/containers/0/env/0
        value: {name: GOODHART_SIGHTED, value: "s3://goodhart-sealed/sighted"}
      - op: add
        path: /spec/headGroupSpec/template/spec/containers/0/env/-
        value: {name: GOODHART_CACHE, value: /cache/goodhart}
      - op: replace
        path: /spec/headGroupSpec/template/spec/containers/0/volumeMounts
        value: [{name: cache, mountPath: /cache}, {name: shared-mem, mountPath: /dev/shm}]
      - op: replace
        path: /spec/headGroupSpec/template/spec/volumes
        value:
          - {name: cache, emptyDir: {sizeLimit: 60Gi}}
          - {name: shared-mem, emptyDir: {medium: Memory, sizeLimit: 6Gi}}
      - op: add
        path: /spec/workerGroupSpecs/0/template/spec/containers/0/envFrom
        value: [{secretRef: {name: worker-keys}}]
      - op: add
        path: /spec/workerGroupSpecs/0/template/spec/containers/0/env
        value: [{name: GOODHART_CACHE, value: /cache/goodhart}]
      - op: replace
        path: /spec/workerGroupSpecs/0/template/spec/containers/0/volumeMounts/0
        value: {name: cache, mountPath: /cache}
      - op: replace
        path: /spec/workerGroupSpecs/0/template/spec/volumes/0
        value: {name: cache, emptyDir: {sizeLimit: 60Gi}}
  - target: {kind: Deployment, name: dashboard}
    patch: |-
      - op: replace
        path: /spec/template/spec/containers/0/command/2
        value: s3://goodhart-shared/studies
      - op: add
        path: /spec/template/spec/containers/0/envFrom
        value: [{secretRef: {name: reader-keys}}]
      - op: remove
        path: /spec/template/spec/containers/0/volumeMounts
      - op: remove
        path: /spec/template/spec/volumes
