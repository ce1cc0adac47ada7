# Put an Ingress with TLS in front of the service. For MQTT, add WAYFIX_MQTT_FILE to the settings.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: wayfix-api
spec:
  replicas: 2
  selector:
    matchLabels: { app: wayfix-api }
  template:
    metadata:
      labels: { app: wayfix-api }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "8000" }
    spec:
      automountServiceAccountToken: false
      # Or the service below would set WAYFIX_API_PORT to an address.
      enableServiceLinks: false
      securityContext: { runAsNonRoot: true, seccompProfile: { type: RuntimeDefault } }
      containers:
        - name: api
          image: wayfix
          args: [api]
          envFrom: [{ configMapRef: { name: wayfix } }]
          env: [{ name: WAYFIX_API_TOKENS_FILE, value: /secrets/api-tokens }]
          ports: [{ name: http, containerPort: 8000 }]
          # Requests still arrive for a moment after a pod is told to stop.
          lifecycle: { preStop: { sleep: { seconds: 5 } } }
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            initialDelaySeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 5
          resources:
            # A replica that is asked to locate loads the models, and then needs a worker's memory.
            requests: { cpu: 500m, memory: 256Mi }
            limits: { memory: 4Gi }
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
---
apiVersion: v1
kind: Service
metadata:
  name: wayfix-api
spec:
  selector: { app: wayfix-api }
  ports: [{ name: http, port: 80, targetPort: http }]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: wayfix-api
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: wayfix-api }
