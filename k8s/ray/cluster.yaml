apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: goodhart
spec:
  rayVersion: "2.61.0"
  authOptions: {mode: token}
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2
    idleTimeoutSeconds: 300
    resources:
      requests: {cpu: 250m, memory: 512Mi}
      limits: {memory: 1Gi}
    securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
  headGroupSpec:
    serviceType: ClusterIP
    rayStartParams:
      num-cpus: "0"  # No trial runs beside the sealed answers.
    template:
      metadata:
        labels: {app: ray, role: head}
      spec:
        enableServiceLinks: false
        securityContext:
          runAsNonRoot: true
          runAsUser: 1000
          runAsGroup: 1000
          fsGroup: 1000
          fsGroupChangePolicy: OnRootMismatch
          seccompProfile: {type: RuntimeDefault}
        containers:
          - name: ray
            image: goodhart-study
            imagePullPolicy: Always
            env:
              # Test scores lie here, where no worker can read them.
              - {name: GOODHART_SIGHTED, value: /sighted}
              # Or Ray leaves one thread to a job's driver, which scores.
              - {name: OMP_NUM_THREADS, value: "4"}
              - {name: MLFLOW_TRACKING_URI, value: "http://mlflow:5000"}
              # Where a browser finds MLflow, through kubectl port-forward.
              - {name: GOODHART_MLFLOW_URL, value: "http://localhost:5000"}
            ports:
              - {name: gcs-server, containerPort: 6379}
              - {name: dashboard, containerPort: 8265}
            readinessProbe: &head-ready
              httpGet: {path: /api/gcs_healthz, port: 8265}
              timeoutSeconds: 5
            livenessProbe: {<<: *head-ready, initialDelaySeconds: 60, failureThreshold: 30}
            resources:
              requests: {cpu: "4", memory: 16Gi}
              limits: {cpu: "4", memory: 16Gi}
            securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
            volumeMounts:
              - {name: shared, mountPath: /shared}
              - {name: sealed, mountPath: /sealed, readOnly: true}
              - {name: sighted, mountPath: /sighted}
              - {name: shared-mem, mountPath: /dev/shm}
        volumes:
          - name: shared
            persistentVolumeClaim: {claimName: shared}
          - name: sealed
            persistentVolumeClaim: {claimName: sealed}
          - name: sighted
            persistentVolumeClaim: {claimName: sighted}
          - name: shared-mem
            emptyDir: {medium: Memory, sizeLimit: 6Gi}
  workerGroupSpecs:
    - groupName: trials
      replicas: 0
      minReplicas: 0
      maxReplicas: 8
      rayStartParams: {}
      template:
        metadata:
          labels: {app: ray, role: worker}
        spec:
          automountServiceAccountToken: false
          enableServiceLinks: false
          restartPolicy: Never  # The autoscaler replaces a lost worker.
          securityContext:
            runAsNonRoot: true
            runAsUser: 1000
            runAsGroup: 1000
            fsGroup: 1000
            fsGroupChangePolicy: OnRootMismatch
            seccompProfile: {type: RuntimeDefault}
          tolerations:
            - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
          containers:
            - name: ray
              image: goodhart-study
              imagePullPolicy: Always
              readinessProbe: &worker-ready
                httpGet: {path: /api/local_raylet_healthz, port: 52365}
                timeoutSeconds: 5
              livenessProbe: {<<: *worker-ready, initialDelaySeconds: 60, failureThreshold: 30}
              # A pod has one card, which one trial fills. The memory holds VQA's 18 GB of features.
              resources:
                requests: {cpu: "8", memory: 40Gi, nvidia.com/gpu: "1"}
                limits: {cpu: "8", memory: 40Gi, nvidia.com/gpu: "1"}
              securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
              volumeMounts:
                - {name: shared, mountPath: /shared}
                - {name: shared-mem, mountPath: /dev/shm}
          volumes:
            - name: shared
              persistentVolumeClaim: {claimName: shared}
            - name: shared-mem
              emptyDir: {medium: Memory, sizeLimit: 13Gi}
