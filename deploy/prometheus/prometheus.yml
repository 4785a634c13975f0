global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: skipwise
    authorization:
      credentials_file: /run/secrets/token
    # Compose gives every worker the alias `workers`, so new replicas are found by themselves.
    dns_sd_configs:
      - names: [workers]
        type: A
        port: 6066
