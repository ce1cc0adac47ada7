# kubectl apply -k deploy/kubernetes, with your image, servers and secret filled in.
resources:
  [topics.yaml, workers.yaml, recorder.yaml, api.yaml, scaling.yaml, retraining.yaml, shell.yaml]
# components: [survey-page]
images:
  - { name: wayfix, newName: wayfix, newTag: 0.1.0 }
configMapGenerator:
  - name: wayfix
    literals:
      - WAYFIX_KAFKA=kafka:9093
      - WAYFIX_KAFKA_USERNAME=wayfix
      - WAYFIX_KAFKA_PASSWORD_FILE=/secrets/kafka-password
      - WAYFIX_REDIS_FILE=/secrets/redis-url
      - WAYFIX_DATABASE_FILE=/secrets/database-url
