apiVersion: batch/v1
kind: Job
metadata:
  name: prepare
spec:
  backoffLimit: 3  # A retry resumes the conversion of the features.
  podFailurePolicy:
    rules:
      - action: FailJob  # Bad input does not get better.
        onExitCodes: {operator: In, values: [2]}
  template:
    spec:
      automountServiceAccountToken: false
      restartPolicy: Never
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: prepare
          image: goodhart-study
          imagePullPolicy: Always
          command: [goodhart, prepare, /shared/data/vqa-cp]
          args:
            - --sealed=/sealed/vqa-cp
            - --questions=/sealed/raw/vqacp_v2_train_questions.json
            - --annotations=/sealed/raw/vqacp_v2_train_annotations.json
            - --test-questions=/sealed/raw/vqacp_v2_test_questions.json
            - --test-annotations=/sealed/raw/vqacp_v2_test_annotations.json
            - --features=/sealed/raw/trainval_resnet101_faster_rcnn_genome_36.tsv
            - --word-vectors=/sealed/raw/glove.6B.300d.txt
          resources:
            requests: {cpu: "1", memory: 4Gi}
            limits: {memory: 6Gi}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: shared, mountPath: /shared}
            - {name: sealed, mountPath: /sealed}
      volumes:
        - name: shared
          persistentVolumeClaim: {claimName: shared}
        - name: sealed
          persistentVolumeClaim: {claimName: sealed}
