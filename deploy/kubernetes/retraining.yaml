apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: wayfix-labels
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: { storage: 10Gi }
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: wayfix-retrain
spec:
  # Each run learns any new labels, and heals the sites whose access points have changed.
  schedule: "17 3 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      activeDeadlineSeconds: 14400
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            fsGroup: 10001
            seccompProfile: { type: RuntimeDefault }
          containers:
            - name: retrain
              image: wayfix
              # 4 means that nothing was new. A refusal fails the job, so that someone looks.
              command:
                - sh
                - -c
                - |
                  wayfix retrain --all-sites --json
                  code=$?
                  wayfix prune --all-sites && { [ $code -eq 4 ] || exit $code; }
              envFrom: [{ configMapRef: { name: wayfix } }]
              resources:
                requests: { cpu: "1", memory: 3Gi }
                limits: { memory: 8Gi }
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: { drop: [ALL] }
              volumeMounts:
                - { name: labels, mountPath: /labels }
                - { name: secrets, mountPath: /secrets, readOnly: true }
                - { name: scratch, mountPath: /tmp }
          volumes:
            - { name: labels, persistentVolumeClaim: { claimName: wayfix-labels } }
            - { name: secrets, secret: { secretName: wayfix } }
            - { name: scratch, emptyDir: {} }
