# Three weavers behind one load balancer. Every broker
# shares one port, and is told apart by its TLS server name.
#
# Point *.kafka.example.com at the balancer, and put a certificate for that name in
# the secret weaver-tls. Clients use bootstrap.kafka.example.com:443 with SASL_SSL.
apiVersion: v1
kind: ConfigMap
metadata:
  name: weaver
data:
  weaver.yaml: |
    listeners:
      - address: 0.0.0.0:9443
        advertise: "b{node}.kafka.example.com:443"
        tls: {cert: /etc/weaver-tls/tls.crt, key: /etc/weaver-tls/tls.key}
        sasl: [SCRAM-SHA-512]
    http: 0.0.0.0:9644
    snapshot: /var/lib/weaver/topology
    limits: {drain: 10s} # longer than the balancer takes to stop sending connections
    clusters:
      london: {id: 1, bootstrap: "kafka.london.svc:9092"}
      tokyo: {id: 2, bootstrap: "kafka.tokyo.svc:9092"}
    users:
      shop: {password_file: /etc/weaver-users/shop}
      dashboard: {password_file: /etc/weaver-users/dashboard}
    views:
      shop:
        users: [shop]
        topics:
          - {name: orders, cluster: london}
          - {name: payments, cluster: tokyo, topic: payments-v2}
        groups: [{name: "shop-*", cluster: london}]
      analytics:
        users: [dashboard]
        topics: [{name: "*", cluster: [london, tokyo], allow: [read]}]
        groups: [{name: "*", cluster: london, group: "analytics.*"}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: weaver
spec:
  replicas: 3
  selector:
    matchLabels: {app: weaver}
  template:
    metadata:
      labels: {app: weaver}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 40 # limits.drain, and then limits.shutdown
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: weaver}
      containers:
        - name: weaver
          image: weaver:local # build it from the Dockerfile, and push it to your registry
          ports:
            - {name: kafka, containerPort: 9443}
            - {name: http, containerPort: 9644}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: http}
          resources:
            requests: {cpu: "1", memory: 256Mi}
            limits: {memory: 1Gi} # above limits.buffered_bytes
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: config, mountPath: /etc/weaver, readOnly: true}
            - {name: tls, mountPath: /etc/weaver-tls, readOnly: true}
            - {name: users, mountPath: /etc/weaver-users, readOnly: true}
            - {name: state, mountPath: /var/lib/weaver}
      volumes:
        - name: config
          configMap: {name: weaver}
        - name: tls
          secret: {secretName: weaver-tls}
        - name: users
          secret: {secretName: weaver-users} # a key for each user
        - name: state
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: weaver
spec:
  type: LoadBalancer # it must pass TLS through; it needs no affinity
  externalTrafficPolicy: Local # so that the logs show the clients' own addresses
  selector: {app: weaver}
  ports:
    - {name: kafka, port: 443, targetPort: kafka}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: weaver
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: weaver}
