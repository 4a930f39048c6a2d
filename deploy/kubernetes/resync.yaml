apiVersion: apps/v1
kind: Deployment
metadata:
  name: livetally-resync
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/component: resync}
  template:
    metadata:
      labels: {app.kubernetes.io/component: resync}
    spec:
      containers:
        - name: livetally
          args: [resync]
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 4Gi}
