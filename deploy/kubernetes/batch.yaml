# Each pod makes one shard of the attempts. It needs a jail of its own too, in which git makes diffs.
apiVersion: batch/v1
kind: Job
metadata: {name: ezaf-batch, namespace: ezaf}
spec:
  completionMode: Indexed
  completions: 4 # also in --shard
  parallelism: 4
  backoffLimitPerIndex: 3
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget}]
      # An attempt failed, or the tasks have a mistake. Another pod would find the same.
      - action: FailIndex
        onExitCodes: {containerName: batch, operator: In, values: [1, 2]}
  template:
    metadata:
      labels: {app: ezaf, part: batch}
    spec:
      restartPolicy: Never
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
      initContainers:
        - name: await-services
          image: IMAGE
          command: [sh, -c]
          args:
            - |
              serves() {
                ezaf status --connect=ezaf-router:7400 --identity=/run/identity/key | grep -q "^$1  *handler"
              }
              until serves model && serves local; do sleep 1; done
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: identity, mountPath: /run/identity, readOnly: true}
      containers:
        - name: batch
          image: IMAGE
          command: [ezaf, batch, /work/tasks/tasks.yaml]
          args:
            - --connect=ezaf-router:7400
            - --identity=/run/identity/key
            - --shard=$(JOB_COMPLETION_INDEX)/4
            - --out=/work/out/$(JOB_COMPLETION_INDEX)
            - --jobs=2
            - --memory=2G
          env:
            # Kubernetes would add it last, where the next one could not use it.
            - name: JOB_COMPLETION_INDEX
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
            - {name: XDG_STATE_HOME, value: /work/state/$(JOB_COMPLETION_INDEX)}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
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
          secret: {secretName: ezaf-batch, defaultMode: 0440}
        - name: work
          persistentVolumeClaim: {claimName: ezaf-work}
        - name: tmp
          emptyDir: {}
