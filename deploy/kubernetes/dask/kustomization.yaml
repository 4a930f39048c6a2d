# Adds a Dask scheduler and two workers, and runs the resync on them.
# It needs the Secret livetally-dask-key: see docs/operations/deploying.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [scheduler.yaml, worker.yaml, network-policy.yaml]
patches:
  - path: every-process.yaml
    target: {kind: Deployment, name: livetally-dask-.*}
  - path: resync.yaml
configMapGenerator:
  - name: livetally-dask
    files: [dask.yaml]
images:
  - name: livetally
    newTag: 0.3.0
