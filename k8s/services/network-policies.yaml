# Nothing may connect to anything, but for the three rules below. kubectl port-forward is not affected.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: deny-all
spec:
  podSelector: {}
  policyTypes: [Ingress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: ray
spec:
  podSelector:
    matchLabels: {app: ray}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: ray}
    - from:
        - podSelector:
            matchLabels: {app: ray-submitter}
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kuberay}
      ports: [{port: 8265}]
---
# MLflow holds OOD scores, so the workers cannot reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: mlflow
spec:
  podSelector:
    matchLabels: {app: mlflow}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: ray, role: head}
      ports: [{port: 5000}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: postgres
spec:
  podSelector:
    matchLabels: {app: postgres}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: mlflow}
      ports: [{port: 5432}]
