# The same without GPUs.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: goodhart
resources: [../../services, ../../ray]
components: [../../components/cpu, ../../components/image]
