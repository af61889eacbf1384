# The services and a standing CPU cluster, with buckets and no shared volume.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: goodhart
resources: [../../services, ../../ray]
components: [../../components/bucket, ../../components/cpu, ../../components/image]
