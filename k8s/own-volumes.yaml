# Gives both volumes to the user that the pods run as. Many ReadWriteMany volumes ignore fsGroup, and belong to root.
# This is the only pod that runs as root, so the namespace warns of it.
apiVersion: batch/v1
kind: Job
metadata:
  name: own-volumes
  namespace: goodhart
spec:
  backoffLimit: 0
  ttlSecondsAfterFinished: 600
  template:
    spec:
      automountServiceAccountToken: false
      restartPolicy: Never
      securityContext:
        runAsUser: 0
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: own-volumes
          image: python:3.11-slim
          command: [chown, "1000:1000", /shared, /sealed]
          resources:
            requests: {cpu: 100m, memory: 64Mi}
            limits: {memory: 128Mi}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL], add: [CHOWN]}}
          volumeMounts:
            - {name: shared, mountPath: /shared}
            - {name: sealed, mountPath: /sealed}
      volumes:
        - name: shared
          persistentVolumeClaim: {claimName: shared}
        - name: sealed
          persistentVolumeClaim: {claimName: sealed}
