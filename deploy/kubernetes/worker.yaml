apiVersion: apps/v1
kind: Deployment
metadata:
  name: livetally-worker
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/component: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/component: worker}
    spec:
      containers:
        - name: livetally
          args: [worker]
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 2Gi}
