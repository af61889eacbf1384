# Makes the VQA-CP data set from the raw files in /sealed/raw.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: goodhart
resources: [job.yaml]
components: [../../components/image]
