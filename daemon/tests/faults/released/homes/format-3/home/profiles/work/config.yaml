terminal:
  timeout: 30
