global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: wayfix
    dns_sd_configs:
      - { names: [worker, recorder, api], type: A, port: 8000 }
