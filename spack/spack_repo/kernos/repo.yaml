repo:
  namespace: kernos
  api: v2.2
