# Runners hold the jails. They share one identity, and a run goes to the least busy.
apiVersion: apps/v1
kind: Deployment
metadata: {name: ezaf-runner, namespace: ezaf}
spec:
  replicas: 2
  selector:
    matchLabels: {app: ezaf, part: runner}
  template:
    metadata:
      labels: {app: ezaf, part: runner}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      hostUsers: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: Localhost, localhostProfile: ezaf.json}
        appArmorProfile: {type: Unconfined}
      terminationGracePeriodSeconds: 40
      containers:
        - name: runner
          image: IMAGE
          command: [ezaf, up, --only=runner]
          args:
            - --router=ezaf-router:7400
            - --identity=/run/identity/key
            - --root=/work
            - --root=/usr/bin/ezaf
          resources:
            requests: {cpu: "2", memory: 8Gi}
            limits: {memory: 8Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            procMount: Unmasked
          volumeMounts:
            - {name: identity, mountPath: /run/identity, readOnly: true}
            - {name: work, mountPath: /work}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: identity
          secret: {secretName: ezaf-runner, defaultMode: 0440}
        - name: work
          persistentVolumeClaim: {claimName: ezaf-work}
        - name: tmp
          emptyDir: {}
---
# A runner must find a client's workspaces and stages at the client's own paths.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: ezaf-work, namespace: ezaf}
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 100Gi}
