apiVersion: v1
kind: Service
metadata:
  name: postgres
spec:
  selector: {app: postgres}
  ports: [{name: postgres, port: 5432}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: postgres
spec:
  serviceName: postgres
  selector:
    matchLabels: {app: postgres}
  template:
    metadata:
      labels: {app: postgres}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: postgres
          image: postgres:17
          env:
            - {name: POSTGRES_USER, value: mlflow}
            - {name: PGDATA, value: /var/lib/postgresql/data/mlflow}
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: {name: mlflow-database, key: password}
          ports: [{containerPort: 5432}]
          readinessProbe: &ready
            exec:
              command: [pg_isready, --host=127.0.0.1, --username=mlflow]
            timeoutSeconds: 5
          startupProbe: {<<: *ready, failureThreshold: 30}
          livenessProbe: {<<: *ready, failureThreshold: 6}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: database, mountPath: /var/lib/postgresql/data}
  volumeClaimTemplates:
    - metadata:
        name: database
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
