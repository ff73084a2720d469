# Turns on every part of the chart.
pulsar:
  url: pulsar+ssl://pulsar-broker.pulsar.svc.cluster.local:6651
  adminUrl: https://pulsar-broker.pulsar.svc.cluster.local:8443
  token: {existingSecret: pulsar-token-admin}
  tls:
    ca: {existingSecret: pulsar-ca-tls}
admin: {existingSecret: lepus-login}
tls:
  certManager:
    issuerRef: {name: internal, kind: ClusterIssuer}
    dnsNames: [amqp.shop.test]
  only: true
  clientCA: {existingSecret: clients-ca}
  requireClientCertificate: true
settings: {max-message-size: 33554432, pprof: true, oauth2-name-claims: [email, upn], log-format: text}
topology:
  passwordSecrets: [more-users]
  users: [{name: billing, passwordKey: billing}]
image: {pullSecrets: [registry]}
service: {type: LoadBalancer, loadBalancerSourceRanges: [192.0.2.0/24], externalTrafficPolicy: Local, annotations: {a: b}}
podDisruptionBudget: {maxUnavailable: 34%}
autoscaling: {enabled: true}
networkPolicy:
  enabled: true
  amqpFrom: []
  managementFrom: []
  egress: [{to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: pulsar}}}]}]
ingress: {enabled: true, className: nginx, host: lepus.shop.test, tlsSecret: lepus-ui}
monitoring:
  labels: {release: prometheus}
  serviceMonitor: {enabled: true}
  alerts: {enabled: true, disabled: [LepusConnectionChurn]}
  dashboard: {enabled: true}
commonLabels: {team: platform}
podLabels: {tier: messaging}
podAnnotations: {a: b}
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{operator: Exists}]
extraEnv: [{name: GODEBUG, value: netdns=go}]
extraVolumes: [{name: scratch, emptyDir: {}}]
extraVolumeMounts: [{name: scratch, mountPath: /scratch}]
sidecars:
  - name: sidecar
    image: sidecar
    securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
extraObjects:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .Release.Name }}-extra"}}
