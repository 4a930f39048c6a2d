apiVersion: apps/v1
kind: Deployment
metadata:
  name: livetally-api
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/component: api}
  template:
    metadata:
      labels: {app.kubernetes.io/component: api}
    spec:
      containers:
        - name: livetally
          args: [api]
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {memory: 2Gi}
          lifecycle:
            preStop:
              exec:
                command: [sleep, "5"] # until the Service has stopped sending requests here
---
apiVersion: v1
kind: Service
metadata:
  name: livetally
spec:
  selector: {app.kubernetes.io/component: api}
  ports:
    - {name: http, port: 8000, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: livetally-api
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: api}
