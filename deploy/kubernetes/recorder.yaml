# Replicas share the partitions of the positions topic, and one PostgreSQL.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: wayfix-recorder
spec:
  replicas: 2
  selector:
    matchLabels: { app: wayfix-recorder }
  template:
    metadata:
      labels: { app: wayfix-recorder }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "8000" }
    spec:
      automountServiceAccountToken: false
      # Or a service called wayfix-kafka would set variables that look like settings.
      enableServiceLinks: false
      securityContext: { runAsNonRoot: true, seccompProfile: { type: RuntimeDefault } }
      containers:
        - name: recorder
          image: wayfix
          args: [recorder]
          envFrom: [{ configMapRef: { name: wayfix } }]
          ports: [{ name: http, containerPort: 8000 }]
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            initialDelaySeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 500m, memory: 256Mi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: secrets, mountPath: /secrets, readOnly: true }
            - { name: scratch, mountPath: /tmp }
      volumes:
        - { name: secrets, secret: { secretName: wayfix } }
        - { name: scratch, emptyDir: {} }
