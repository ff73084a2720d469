{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{- $replicas := dict "podSelector" (dict "matchLabels" (include "lepus.selector" . | fromYaml)) }}
{{- $test := deepCopy $replicas }}
{{- $_ := set $test.podSelector.matchLabels "app.kubernetes.io/component" "test" }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "lepus.metadata" (dict "root" .) }}
spec:
  podSelector: {{ toJson $replicas.podSelector }}
  policyTypes: [Ingress{{ if $policy.egress }}, Egress{{ end }}]
  {{- /* No list of peers may be empty, which would admit everybody. */}}
  ingress:
    - from: [{{ toJson $replicas }}]
      ports: [{port: 7672}]
    - from: {{ append $policy.amqpFrom $test | toJson }}
      ports: [{port: 5672}, {port: 5671}]
    - from: {{ append $policy.metricsFrom $test | toJson }}
      ports: [{port: 15692}]
    {{- with $policy.managementFrom }}
    - from: {{ toJson . }}
      ports: [{port: 15672}, {port: 15671}]
    {{- end }}
  {{- with $policy.egress }}
  egress:
    - to: [{{ toJson $replicas }}]
      ports: [{port: 7672}]
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
