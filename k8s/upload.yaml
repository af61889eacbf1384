# An idle pod to copy raw files through, with kubectl cp. Delete it afterwards.
apiVersion: v1
kind: Pod
metadata:
  name: upload
  namespace: goodhart
spec:
  automountServiceAccountToken: false
  securityContext:
    runAsNonRoot: true
    runAsUser: 1000
    runAsGroup: 1000
    fsGroup: 1000
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: upload
      image: python:3.11-slim
      command: [sleep, infinity]
      resources:
        requests: {cpu: 100m, memory: 256Mi}
        limits: {memory: 1Gi}
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      volumeMounts:
        - {name: sealed, mountPath: /sealed}
  volumes:
    - name: sealed
      persistentVolumeClaim: {claimName: sealed}
