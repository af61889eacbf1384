# The services, and one study on a GPU cluster of its own.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: goodhart
resources: [../../services, ../../ray]
components: [../../components/one-shot, ../../components/image]
