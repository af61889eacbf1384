# Gives each volume to the user that its pods run as. Many volumes ignore fsGroup, and belong to root.
# These are the only pods that run as root, so the namespace warns of them.
apiVersion: batch/v1
kind: Job
metadata:
  name: own-volumes
  namespace: goodhart
  labels: {volumes: shared}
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
        - name: chown
          image: python:3.11-slim
          command: [chown, "1000:1000", /shared, /sealed, /sighted]
          resources:
            requests: {cpu: 100m, memory: 64Mi}
            limits: {memory: 128Mi}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL], add: [CHOWN]}}
          volumeMounts:
            - {name: shared, mountPath: /shared}
            - {name: sealed, mountPath: /sealed}
            - {name: sighted, mountPath: /sighted}
      volumes:
        - name: shared
          persistentVolumeClaim: {claimName: shared}
        - name: sealed
          persistentVolumeClaim: {claimName: sealed}
        - name: sighted
          persistentVolumeClaim: {claimName: sighted}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: own-artifacts
  namespace: goodhart
  labels: {volumes: services}
spec:
  backoffLimit: 0
  ttlSecondsAfterFinished: 600
  template:
    spec:
      automountServiceAccountToken: false
      restartPolicy: Never
      affinity:  # The volume is on that pod's node.
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: mlflow}}}
      securityContext:
        runAsUser: 0
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: chown
          image: python:3.11-slim
          command: [chown, "1000:1000", /artifacts]
          resources:
            requests: {cpu: 100m, memory: 64Mi}
            limits: {memory: 128Mi}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL], add: [CHOWN]}}
          volumeMounts:
            - {name: artifacts, mountPath: /artifacts}
      volumes:
        - name: artifacts
          persistentVolumeClaim: {claimName: artifacts}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: own-database
  namespace: goodhart
  labels: {volumes: services}
spec:
  backoffLimit: 0
  ttlSecondsAfterFinished: 600
  template:
    spec:
      automountServiceAccountToken: false
      restartPolicy: Never
      affinity:  # The volume is on that pod's node.
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: postgres}}}
      securityContext:
        runAsUser: 0
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: chown
          image: python:3.11-slim
          command: [chown, "999:999", /database-postgres-0]
          resources:
            requests: {cpu: 100m, memory: 64Mi}
            limits: {memory: 128Mi}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL], add: [CHOWN]}}
          volumeMounts:
            - {name: database-postgres-0, mountPath: /database-postgres-0}
      volumes:
        - name: database-postgres-0
          persistentVolumeClaim: {claimName: database-postgres-0}
