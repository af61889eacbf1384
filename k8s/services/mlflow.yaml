apiVersion: v1
kind: Service
metadata:
  name: mlflow
spec:
  selector: {app: mlflow}
  ports: [{name: http, port: 5000}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: artifacts  # MLflow keeps these on its disk, and not in its database.
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 20Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: mlflow
spec:
  strategy: {type: Recreate}  # Two servers must not migrate one database together.
  selector:
    matchLabels: {app: mlflow}
  template:
    metadata:
      labels: {app: mlflow}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # Or this Service sets MLFLOW_PORT to a URL.
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: mlflow
          image: goodhart-study
          imagePullPolicy: Always
          command: [mlflow, server]
          args:
            - --host=0.0.0.0
            - --port=5000
            - --workers=2
            - --backend-store-uri=postgresql+psycopg://mlflow@postgres/mlflow
            - --artifacts-destination=/artifacts
            # Without these it answers 403 to service names, while /health still answers 200.
            - --allowed-hosts=mlflow:*,mlflow.goodhart:*,mlflow.goodhart.svc:*,mlflow.goodhart.svc.cluster.local:*,localhost:*,127.0.0.1:*
          env:
            - {name: MLFLOW_SERVER_ENABLE_JOB_EXECUTION, value: "false"}
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: mlflow-database, key: password}
          ports: [{containerPort: 5000}]
          readinessProbe: &ready
            httpGet: {path: /health, port: 5000}
            timeoutSeconds: 5
          startupProbe: {<<: *ready, failureThreshold: 30}
          livenessProbe: {<<: *ready, failureThreshold: 6}
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 3Gi}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: artifacts, mountPath: /artifacts}
      volumes:
        - name: artifacts
          persistentVolumeClaim: {claimName: artifacts}
