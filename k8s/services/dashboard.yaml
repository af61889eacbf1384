apiVersion: v1
kind: Service
metadata:
  name: dashboard
spec:
  selector: {app: dashboard}
  ports: [{name: http, port: 8501}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dashboard
spec:
  selector:
    matchLabels: {app: dashboard}
  template:
    metadata:
      labels: {app: dashboard}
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
        - name: dashboard
          image: goodhart-study
          imagePullPolicy: Always
          command: [goodhart, dashboard, /shared, --host=0.0.0.0]
          env:
            # Where a browser finds MLflow, through kubectl port-forward.
            - {name: GOODHART_MLFLOW_URL, value: "http://localhost:5000"}
          ports: [{containerPort: 8501}]
          readinessProbe: &ready
            httpGet: {path: /_stcore/health, port: 8501}
            timeoutSeconds: 5
          livenessProbe: {<<: *ready, initialDelaySeconds: 30, failureThreshold: 6}
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 6Gi}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: shared, mountPath: /shared, readOnly: true}
            - {name: sighted, mountPath: /sighted, readOnly: true}
      volumes:
        - name: shared
          persistentVolumeClaim: {claimName: shared, readOnly: true}
        - name: sighted
          persistentVolumeClaim: {claimName: sighted, readOnly: true}
