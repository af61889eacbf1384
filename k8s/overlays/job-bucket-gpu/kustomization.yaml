# The services, and one study on a GPU cluster of its own, with buckets and no shared volume.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: goodhart
resources: [../../services, ../../ray]
components: [../../components/bucket, ../../components/one-shot, ../../components/image]
patches:
  - target: {kind: RayJob}
    patch: |-
      - op: replace
        path: /spec/entrypoint
        value: >-
          goodhart run teney-2020 --data s3://goodhart-shared/data/vqa-cp
          --sealed s3://goodhart-sealed/vqa-cp --out s3://goodhart-shared/studies/teney-2020
