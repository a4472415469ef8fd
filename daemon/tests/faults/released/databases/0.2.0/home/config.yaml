# Runs are kept for ever, or this home would be empty a week after it was written.
runs:
  retention_days: 0
audit:
  retention_days: 0
model:
  provider: custom
  base_url: ${MODEL_URL}
  default: scripted
platforms:
  telegram:
    extra:
      base_url: ${MODEL_URL}/bot
terminal:
  timeout: 120
