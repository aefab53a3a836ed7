apiVersion: v1
kind: Namespace
metadata:
  name: ezaf
  labels:
    # A pod with a jail needs AppArmor off and /proc unmasked, which `baseline` forbids.
    pod-security.kubernetes.io/enforce: privileged
---
# No pod has any traffic, but for what follows.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: ezaf-nothing, namespace: ezaf}
spec:
  podSelector:
    matchLabels: {app: ezaf}
  policyTypes: [Ingress, Egress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: ezaf-router, namespace: ezaf}
spec:
  podSelector:
    matchLabels: {app: ezaf, part: router}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: ezaf}
      ports: [{port: 7400}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: ezaf-peers, namespace: ezaf}
spec:
  podSelector:
    matchLabels: {app: ezaf}
    matchExpressions: [{key: part, operator: NotIn, values: [router]}]
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector:
            matchLabels: {app: ezaf, part: router}
      ports: [{port: 7400}]
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kube-system}
          podSelector:
            matchLabels: {k8s-app: kube-dns}
      ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: ezaf-vendor, namespace: ezaf}
spec:
  podSelector:
    matchLabels: {app: ezaf, part: adapter}
  policyTypes: [Egress]
  egress:
    - ports: [{port: 443}]
