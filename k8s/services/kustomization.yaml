apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [namespace.yaml, volumes.yaml, postgres.yaml, mlflow.yaml, dashboard.yaml, network-policies.yaml]
