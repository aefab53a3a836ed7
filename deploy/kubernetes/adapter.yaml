# The only pod with the vendor's key.
apiVersion: apps/v1
kind: Deployment
metadata: {name: ezaf-adapter, namespace: ezaf}
spec:
  replicas: 1
  selector:
    matchLabels: {app: ezaf, part: adapter}
  template:
    metadata:
      labels: {app: ezaf, part: adapter}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      terminationGracePeriodSeconds: 40
      containers:
        - name: adapter
          image: IMAGE
          command: [ezaf, up, --only=adapter]
          args:
            - --router=ezaf-router:7400
            - --identity=/run/identity/key
            - --key-file=/run/vendor/key
            - --model=anthropic/claude-opus-5-5
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: identity, mountPath: /run/identity, readOnly: true}
            - {name: vendor, mountPath: /run/vendor, readOnly: true}
      volumes:
        - name: identity
          secret: {secretName: ezaf-adapter, defaultMode: 0440}
        - name: vendor
          secret: {secretName: ezaf-vendor, defaultMode: 0440}
