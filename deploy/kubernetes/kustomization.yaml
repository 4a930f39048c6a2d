# livetally's three roles. Kafka, Redis and the Secret are yours to bring: see docs/operations/deploying.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [api.yaml, worker.yaml, resync.yaml]
patches:
  - path: every-role.yaml
    target: {kind: Deployment}
labels:
  - pairs: {app.kubernetes.io/name: livetally}
    includeSelectors: true
images:
  - name: livetally
    newTag: 0.3.0
configMapGenerator:
  - name: livetally
    literals:
      - LIVETALLY_KAFKA=kafka:9092
      - LIVETALLY_LOG_FORMAT=json
      - LIVETALLY_HOST=0.0.0.0
      - LIVETALLY_PROBE_HOST=0.0.0.0
      - LIVETALLY_PROBE_PORT=8000
      # Visitors come through an ingress, whose pods have private addresses. See docs/operations/access.md.
      - FORWARDED_ALLOW_IPS=127.0.0.0/8,10.0.0.0/8,172.16.0.0/12,192.168.0.0/16,100.64.0.0/10,::1,fc00::/7
