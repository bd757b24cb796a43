# A server and workers, for a PostgreSQL and a bucket that you provide. docs/deploy.md
# has the commands that make the ConfigMap and the Secret.
apiVersion: v1
kind: Namespace
metadata:
  name: caulk
  labels: {pod-security.kubernetes.io/enforce: privileged}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: server, namespace: caulk}
spec:
  replicas: 1
  selector:
    matchLabels: {app: server}
  template:
    metadata:
      labels: {app: server}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 90
      containers:
        - name: caulk
          image: registry.example.com/caulk
          args: [serve, --no-worker, --config, /etc/caulk/config.yaml, --log-format, json]
          envFrom: [{secretRef: {name: caulk}}]
          ports: [{name: http, containerPort: 8420}]
          livenessProbe: {httpGet: {path: /healthz, port: http}, initialDelaySeconds: 30}
          readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 6}
          securityContext:
            runAsUser: 65534
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 1Gi}}
          volumeMounts:
            - {name: settings, mountPath: /etc/caulk, readOnly: true}
            - {name: state, mountPath: /var/lib/caulk}
      volumes:
        - {name: settings, configMap: {name: caulk}}
        - {name: state, emptyDir: {}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: worker, namespace: caulk}
spec:
  replicas: 2
  selector:
    matchLabels: {app: worker}
  template:
    metadata:
      labels: {app: worker}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 90
      # A privileged container is root on its node, so give workers nodes of their own.
      nodeSelector: {caulk: worker}
      tolerations: [{key: caulk, operator: Exists}]
      containers:
        - name: caulk
          image: registry.example.com/caulk
          args: [worker, --listen, "0.0.0.0:8420", --config, /etc/caulk/config.yaml, --log-format, json]
          envFrom: [{secretRef: {name: caulk}}]
          ports: [{name: http, containerPort: 8420}]
          livenessProbe: {httpGet: {path: /healthz, port: http}, initialDelaySeconds: 30}
          readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 6}
          securityContext: {privileged: true}
          resources: {requests: {cpu: 2, memory: 10Gi, ephemeral-storage: 60Gi}, limits: {memory: 12Gi}}
          volumeMounts:
            - {name: settings, mountPath: /etc/caulk, readOnly: true}
            - {name: state, mountPath: /var/lib/caulk}
      volumes:
        - {name: settings, configMap: {name: caulk}}
        - {name: state, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata: {name: server, namespace: caulk}
spec:
  selector: {app: server}
  ports: [{name: http, port: 8420}]
