# weaver beside an application, as a native sidecar (Kubernetes 1.29 or later).
# It starts before the application and stops after it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: weaver-sidecar
data:
  weaver.yaml: |
    # The default listener, 127.0.0.1:9092, is open to this pod alone.
    http: 0.0.0.0:9644   # the kubelet probes the pod's address
    snapshot: /var/lib/weaver/topology
    limits: {drain: 0s} # no balancer is in front of it
    clusters:
      london: {id: 1, bootstrap: "kafka.london.svc:9092"}
      tokyo:
        id: 2
        bootstrap: "kafka.tokyo.example.com:9093"
        tls: {}
        sasl: {mechanism: SCRAM-SHA-512, username: shop, password: "${TOKYO_PASSWORD}"}
    topics:
      - {name: orders, cluster: london}
      - {name: payments, cluster: tokyo, topic: payments-v2, allow: [read]}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
    spec:
      initContainers:
        - name: weaver
          image: weaver:local # build it from the Dockerfile, and push it to your registry
          restartPolicy: Always # this makes it a sidecar
          env:
            - name: TOKYO_PASSWORD
              valueFrom:
                secretKeyRef: {name: kafka-tokyo, key: password}
          ports:
            - {name: weaver-http, containerPort: 9644}
          startupProbe:
            httpGet: {path: /readyz, port: 9644}
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: 9644}
          resources:
            requests: {cpu: 100m, memory: 64Mi}
            limits: {memory: 512Mi} # above limits.buffered_bytes
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            # The whole directory: a file that is mounted by subPath is never updated.
            - {name: weaver-config, mountPath: /etc/weaver, readOnly: true}
            - {name: weaver-state, mountPath: /var/lib/weaver}
      containers:
        - name: shop
          image: shop:local
          env:
            - {name: KAFKA_BOOTSTRAP_SERVERS, value: "127.0.0.1:9092"}
      volumes:
        - name: weaver-config
          configMap: {name: weaver-sidecar}
        - name: weaver-state
          emptyDir: {}
