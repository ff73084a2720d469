# Only pulsar.url and pulsar.adminUrl are required. docs/kubernetes.md has examples.

# Where everything is stored.
pulsar:
  # Such as pulsar://pulsar-broker.pulsar.svc.cluster.local:6650, or pulsar+ssl:// and port 6651.
  url: ""
  # Such as http://pulsar-broker.pulsar.svc.cluster.local:8080, or https:// and port 8443.
  adminUrl: ""
  # tenant/namespace. Releases that share it are one cluster. Empty means lepus/<namespace>.<release>.
  namespace: ""
  # Log in with a token.
  token:
    # The Secret that holds it.
    existingSecret: ""
    # Its key; Apache's chart uses TOKEN.
    key: TOKEN
  # Log in by OAuth 2 client credentials.
  oauth2:
    # The Secret that holds a JSON file with client_id and client_secret.
    existingSecret: ""
    # Its key.
    key: credentials.json
    # The issuer's URL, unless that file has issuer_url.
    issuer: ""
    # The audience to ask for.
    audience: ""
    # The scope to ask for.
    scope: ""
  # TLS to Pulsar.
  tls:
    # The authority that signs Pulsar's certificates. Without it, public authorities are trusted.
    ca:
      # The Secret that holds it; Apache's chart makes <release>-ca-tls.
      existingSecret: ""
      # The one key that is mounted.
      key: ca.crt
    # A kubernetes.io/tls Secret with a certificate to log in with.
    clientCertificateSecret: ""

# The administrator. There is no guest.
admin:
  # The user's name.
  user: admin
  # The Secret that holds the password. Empty means <fullname>-admin, which "helm install" makes once with a
  # random password. "helm template" and Argo CD cannot see the cluster, so they make none: create it yourself.
  existingSecret: ""
  # The password's key in that Secret.
  key: password

# Applied to the running pods, without a restart. Entries have the fields of RabbitMQ's definitions, and vhost
# defaults to "/". What leaves these lists is removed, except for queues, and exchanges and vhosts still in use.
topology:
  # Secrets whose keys hold users' passwords, besides <fullname>-users, which is read if it exists.
  # Changing this list replaces the pods; changing what is in the Secrets does not.
  passwordSecrets: []
  # name, description, tags, default_queue_type, limits
  vhosts: []
  # name, tags, limits, and one of passwordKey (a key of those Secrets) and password_hash with hashing_algorithm; neither for a certificate's user
  users: []
  # user, vhost, configure, write, read
  permissions: []
  # user, vhost, exchange, write, read
  topicPermissions: []
  # name, vhost, pattern, apply-to, priority, definition
  policies: []
  # name, vhost, type, durable, auto_delete, internal, arguments
  exchanges: []
  # name, vhost, type, durable, auto_delete, arguments
  queues: []
  # source, vhost, destination, destination_type, routing_key, arguments
  bindings: []
  # name, vhost, and the keys of a bridge to a Pulsar topic: direction, topic, queue or exchange...
  bridges: []
  # name, vhost, and the keys of a dynamic shovel. For a password, end a URI in ?password_file=/etc/lepus/topology/<key of those Secrets>
  shovels: []
  # What to delete, with its messages. Each entry is carried out once.
  delete:
    # name, vhost
    queues: []
    # name, vhost
    exchanges: []
    # name
    vhosts: []

# TLS for clients: AMQP on 5671 and HTTPS on 15671. Renewed certificates are picked up without a restart.
tls:
  # A kubernetes.io/tls Secret; turns TLS on.
  existingSecret: ""
  # Have cert-manager fill that Secret, or <fullname>-tls.
  certManager:
    # Such as {name: my-issuer, kind: ClusterIssuer}; turns TLS on.
    issuerRef: {}
    # Names for the certificate besides the Service's.
    dnsNames: []
  # Close the ports without TLS.
  only: false
  # The authority that signs clients' certificates, for EXTERNAL logins.
  clientCA:
    # The Secret that holds it.
    existingSecret: ""
    # The one key that is mounted.
    key: ca.crt
  # Refuse AMQP over TLS without a client certificate. With tls.only, "helm test" needs one in <fullname>-test-tls.
  requireClientCertificate: false

# More of the settings in docs/configuration.md, such as log-level, max-message-size or oauth2-jwks-url.
settings: {}

# Pods, unless autoscaling is on.
replicas: 3

# The image.
image:
  # Its name without a tag.
  repository: ghcr.io/lepusmq/lepus
  # Empty means the chart's appVersion.
  tag: ""
  # sha256:..., in place of the tag.
  digest: ""
  # When to pull it.
  pullPolicy: IfNotPresent
  # Names of Secrets to pull it with.
  pullSecrets: []

# The container's resources. Lepus keeps within the memory limit, whatever the backlog.
resources:
  # What a pod is guaranteed.
  requests: {cpu: 500m, memory: 1Gi}
  # Memory is required. A CPU limit adds latency.
  limits: {memory: 1Gi}

# How a pod stops. The grace period is these two plus 30 seconds.
shutdown:
  # Time for Services to drop the pod before it gets SIGTERM. Needs Kubernetes 1.30.
  delaySeconds: 5
  # The time over which its clients are closed.
  drainSeconds: 10

# The Service for AMQP and management.
service:
  # ClusterIP, NodePort or LoadBalancer.
  type: ClusterIP
  # Its annotations.
  annotations: {}
  # Who may reach a LoadBalancer.
  loadBalancerSourceRanges: []
  # Local keeps clients' addresses.
  externalTrafficPolicy: ""

# Limits voluntary disruptions.
podDisruptionBudget:
  # Whether there is one.
  enabled: true
  # A number or a percentage.
  maxUnavailable: 1

# A HorizontalPodAutoscaler.
autoscaling:
  # Whether there is one.
  enabled: false
  # Fewest pods.
  minReplicas: 3
  # Most pods.
  maxReplicas: 9
  # Percent of the CPU request.
  targetCPUUtilization: 75

# A NetworkPolicy. Only this release's pods may reach the link between replicas.
networkPolicy:
  # Whether there is one.
  enabled: false
  # Peers that may reach AMQP.
  amqpFrom: [{podSelector: {}}]
  # Peers that may reach the HTTP API and UI; add the ingress controller.
  managementFrom: [{podSelector: {}}]
  # Peers that may reach the metrics.
  metricsFrom: [{namespaceSelector: {}}]
  # If there are any rules, only they, DNS and other replicas are allowed. Include Pulsar.
  egress: []

# An Ingress for the HTTP API and UI.
ingress:
  # Whether there is one.
  enabled: false
  # Its class.
  className: ""
  # Its host name.
  host: ""
  # The Secret with that host's certificate.
  tlsSecret: ""
  # Its annotations. With tls.only, tell the controller here to speak HTTPS to the pods.
  annotations: {}

# Objects for the Prometheus operator and Grafana.
monitoring:
  # Labels by which Prometheus selects the next two.
  labels: {}
  # A ServiceMonitor.
  serviceMonitor:
    # Whether there is one.
    enabled: false
    # Time between scrapes.
    interval: 15s
  # A PrometheusRule.
  alerts:
    # Whether there is one.
    enabled: false
    # Names of alerts to leave out.
    disabled: []
  # A ConfigMap with a dashboard.
  dashboard:
    # Whether there is one.
    enabled: false
    # Labels by which Grafana's sidecar finds it.
    labels: {grafana_dashboard: "1"}

# The name of the objects, so also the Service's DNS name. Set it to take over RabbitMQ's.
fullnameOverride: ""
# The cluster's DNS domain, for certificates.
clusterDomain: cluster.local
# Labels for every object.
commonLabels: {}
# Labels for the pods.
podLabels: {}
# Annotations for the pods.
podAnnotations: {}
# Annotations for the ServiceAccount, which has no rights and whose token is not mounted.
serviceAccountAnnotations: {}
# The pods' security context. On OpenShift, set the three ids to null.
podSecurityContext: {runAsNonRoot: true, runAsUser: 65532, runAsGroup: 65532, fsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
# The container's security context.
securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
# Timings of the probes.
probes:
  # Five minutes to join the cluster.
  startup: {periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 150}
  # Fails while the pod stops or rejoins, but not while Pulsar is away.
  readiness: {periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 3}
  # Fails only if the process does not answer.
  liveness: {periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6}
# Empty spreads the pods over nodes and zones where it can.
topologySpreadConstraints: []
# The pods' node selector.
nodeSelector: {}
# The pods' tolerations.
tolerations: []
# The pods' affinity.
affinity: {}
# The pods' priority class.
priorityClassName: ""
# More environment variables.
extraEnv: []
# More volumes.
extraVolumes: []
# More mounts for the Lepus container.
extraVolumeMounts: []
# Init containers.
initContainers: []
# More containers.
sidecars: []
# More objects, which are rendered as templates.
extraObjects: []
