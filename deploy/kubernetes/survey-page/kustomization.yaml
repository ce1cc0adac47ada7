# Lets the APIs store the survey page's labels and train. It needs a ReadWriteMany storage class.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: { kind: PersistentVolumeClaim, name: wayfix-labels }
    patch: |
      - { op: replace, path: /spec/accessModes, value: [ReadWriteMany] }
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: { name: wayfix-api }
      spec:
        template:
          spec:
            securityContext: { fsGroup: 10001 }
            containers:
              - name: api
                resources: { limits: { memory: 8Gi } }
                volumeMounts: [{ name: labels, mountPath: /labels }]
            volumes: [{ name: labels, persistentVolumeClaim: { claimName: wayfix-labels } }]
