# The services, and a standing cluster for ray job submit whose GPU workers scale from zero.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: goodhart
resources: [../../services, ../../ray]
components: [../../components/image]
