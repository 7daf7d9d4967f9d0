# Two workers that share the views and take over from one another. Each keeps its own state for all
# views, so neither a takeover nor a pod that restarts on its volume needs a rescan.
#
# Copy the image of `./dev package` to your registry, name that below, and create the secret:
#   skopeo copy oci-archive:build/dist/viewtide-0.1.0.oci.tar docker://registry.example.com/viewtide:0.1.0
#   kubectl create secret generic viewtide --from-literal=uri='mongodb://...'
apiVersion: v1
kind: ConfigMap
metadata:
  name: viewtide
data:
  viewtide.toml: |
    database = "shop"
    listen = "0.0.0.0:9184"

    [views.sales_by_region]
    source = "orders"
    pipeline = "[{ $group: { _id: '$region', total: { $sum: '$amount' } } }]"
---
apiVersion: v1
kind: Service
metadata:
  name: viewtide
spec:
  clusterIP: None
  selector: { app: viewtide }
  ports: [{ name: http, port: 9184 }]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: viewtide
spec:
  serviceName: viewtide
  replicas: 2
  selector:
    matchLabels: { app: viewtide }
  template:
    metadata:
      labels: { app: viewtide }
    spec:
      terminationGracePeriodSeconds: 10
      securityContext: { runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001 }
      containers:
        - name: viewtide
          image: registry.example.com/viewtide:0.1.0
          # The image reads /etc/viewtide/viewtide.toml, and keeps its state in /var/lib/viewtide.
          args: [run, --json]
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          env:
            - name: VIEWTIDE_URI
              valueFrom:
                secretKeyRef: { name: viewtide, key: uri }
            # A reconciliation sorts the view's rows in a temporary folder.
            - { name: TMPDIR, value: /var/lib/viewtide }
          ports: [{ name: http, containerPort: 9184 }]
          livenessProbe:
            httpGet: { path: /healthz, port: http }
          readinessProbe:
            httpGet: { path: /readyz, port: http }
          resources:
            requests: { cpu: 250m, memory: 512Mi }
            limits: { memory: 1Gi }
          volumeMounts:
            - { name: config, mountPath: /etc/viewtide, readOnly: true }
            - { name: state, mountPath: /var/lib/viewtide }
      volumes:
        - name: config
          configMap: { name: viewtide }
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 10Gi }
