# One report on cloud GPU nodes, from and to object storage. The Dask operator deletes the cluster when it ends.
# Set the image, my-bucket, the target and the replicas. Then:
#   cluster/certificates.sh tls
#   kubectl create secret generic gpuxai-tls --from-file=tls
#   kubectl create secret generic gpuxai-storage --from-env-file=storage.env
#   kubectl apply -f cluster/kubernetes.yaml
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: gpuxai
spec:
  # Whoever reaches a scheduler or a worker can run code on it, so only this job's pods may.
  podSelector:
    matchLabels: {dask.org/cluster-name: gpuxai}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {dask.org/cluster-name: gpuxai}
---
apiVersion: kubernetes.dask.org/v1
kind: DaskJob
metadata:
  name: gpuxai
spec:
  job:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext: &user
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile: {type: RuntimeDefault}
      volumes: &volumes
        - {name: tls, secret: {secretName: gpuxai-tls}}
        - {name: scratch, emptyDir: {}}
      initContainers:
        - name: fetch-model
          image: &image registry.example.com/gpuxai:cuda13
          command:
            - python
            - -c
            - import sys, fsspec; store, path = fsspec.url_to_fs(sys.argv[1]); store.get_file(path, sys.argv[2])
            - s3://my-bucket/model.ubj
            - /tmp/model.ubj
          envFrom: &storage
            - secretRef: {name: gpuxai-storage, optional: true}
          securityContext: &confined
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts: &mounts
            - {name: tls, mountPath: /tls, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      containers:
        - name: report
          image: *image
          command: [gpuxai, report]
          args:
            - --model=/tmp/model.ubj
            - --data=s3://my-bucket/holdout
            - --target=outcome
            - --out=s3://my-bucket/review
            - --device=cuda
            - --scheduler=tls://gpuxai-scheduler:8786
            - --tls-ca-file=/tls/ca.pem
            - --tls-cert=/tls/client.pem
            - --tls-key=/tls/client.key
          env:
            # The scheduler's node may still be pulling the image.
            - &patience {name: DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT, value: 600s}
          envFrom: *storage
          resources:
            requests: {cpu: "1", memory: 4Gi}
          securityContext: *confined
          volumeMounts: *mounts

  cluster:
    spec:
      scheduler:
        service:
          type: ClusterIP
          selector: {dask.org/cluster-name: gpuxai, dask.org/component: scheduler}
          ports:
            - {name: tcp-comm, protocol: TCP, port: 8786, targetPort: tcp-comm}
        spec:
          automountServiceAccountToken: false
          securityContext: *user
          volumes: *volumes
          containers:
            - name: scheduler
              image: *image
              command: [dask, scheduler]
              args:
                - --protocol=tls
                - --host=$(POD_IP)
                - --port=8786
                # Dask serves HTTP even with --no-dashboard.
                - --no-dashboard
                - --dashboard-address=127.0.0.1:0
                - --tls-ca-file=/tls/ca.pem
                - --tls-cert=/tls/scheduler.pem
                - --tls-key=/tls/scheduler.key
              env:
                - &pod-ip {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
              ports:
                - {name: tcp-comm, protocol: TCP, containerPort: 8786}
              resources:
                requests: {cpu: "1", memory: 4Gi}
              securityContext: *confined
              volumeMounts: *mounts

      worker:
        replicas: 4
        spec:
          automountServiceAccountToken: false
          securityContext: *user
          volumes: *volumes
          tolerations:
            - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
          containers:
            - name: worker
              image: *image
              command: [dask, cuda, worker]
              args:
                - tls://gpuxai-scheduler:8786
                - --host=$(POD_IP)
                - --name=$(DASK_WORKER_NAME)
                - --no-dashboard
                - --dashboard-address=127.0.0.1:0
                - --tls-ca-file=/tls/ca.pem
                - --tls-cert=/tls/worker.pem
                - --tls-key=/tls/worker.key
              env: [*pod-ip, *patience]
              envFrom: *storage
              resources:
                requests: {cpu: "2", memory: 12Gi}
                limits: {memory: 12Gi, nvidia.com/gpu: "1"}
              securityContext: *confined
              volumeMounts: *mounts
