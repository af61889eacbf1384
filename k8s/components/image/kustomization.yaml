# Every overlay takes its image from here. Name the registry that you pushed to.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
images:
  - {name: goodhart-study, newName: goodhart-study, newTag: 0.3.0}
