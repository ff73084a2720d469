{{/* The files that come from Secrets, by the flag that names each. */}}
{{- define "lepus.secretFiles" -}}
{{- with .Values }}
{{- if .pulsar.token.existingSecret }}
pulsar-token-file: {{ list .pulsar.token.existingSecret .pulsar.token.key | toJson }}
{{- end }}
{{- if .pulsar.oauth2.existingSecret }}
pulsar-oauth2-credentials-file: {{ list .pulsar.oauth2.existingSecret .pulsar.oauth2.key | toJson }}
{{- end }}
{{- if .pulsar.tls.ca.existingSecret }}
pulsar-tls-ca-file: {{ list .pulsar.tls.ca.existingSecret .pulsar.tls.ca.key | toJson }}
{{- end }}
{{- with .pulsar.tls.clientCertificateSecret }}
pulsar-tls-cert-file: {{ list . "tls.crt" | toJson }}
pulsar-tls-key-file: {{ list . "tls.key" | toJson }}
{{- end }}
{{- with include "lepus.tlsSecret" $ }}
tls-cert-file: {{ list . "tls.crt" | toJson }}
tls-key-file: {{ list . "tls.key" | toJson }}
{{- end }}
{{- if .tls.clientCA.existingSecret }}
tls-client-ca-file: {{ list .tls.clientCA.existingSecret .tls.clientCA.key | toJson }}
{{- end }}
admin-password-file: {{ list (include "lepus.adminSecret" $) .admin.key | toJson }}
{{- end }}
{{- end }}

{{/* Settings are variables, not flags, so that "lepus doctor" in the pod sees them too. */}}
{{- define "lepus.env" -}}
{{- $settings := dict
  "name" "lepus@$(POD_NAME)"
  "metrics-listen" ":15692"
  "peer-listen" ":7672"
  "peer-advertise" "[$(POD_IP)]:7672"
  "pulsar-url" .Values.pulsar.url
  "pulsar-admin-url" .Values.pulsar.adminUrl
  "pulsar-namespace" (include "lepus.pulsarNamespace" .)
  "pulsar-oauth2-issuer" .Values.pulsar.oauth2.issuer
  "pulsar-oauth2-audience" .Values.pulsar.oauth2.audience
  "pulsar-oauth2-scope" .Values.pulsar.oauth2.scope
  "tls-require-client-cert" .Values.tls.requireClientCertificate
  "admin-user" .Values.admin.user
  "managed-definitions" "/etc/lepus/topology/definitions.json"
  "drain-time" (printf "%ds" (int .Values.shutdown.drainSeconds))
  "log-format" "json"
  "amqp-listen" "off"
  "management-listen" "off"
-}}
{{- range $name, $open := include "lepus.ports" . | fromYaml }}
{{- $_ := set $settings (printf "%s-listen" $name) (printf ":%d" (int $open.port)) }}
{{- end }}
{{- range $flag, $_ := include "lepus.secretFiles" . | fromYaml }}
{{- $_ := set $settings $flag (printf "/etc/lepus/secrets/%s" $flag) }}
{{- end -}}
- name: POD_NAME
  valueFrom: {fieldRef: {fieldPath: metadata.name}}
- name: POD_IP
  valueFrom: {fieldRef: {fieldPath: status.podIP}}
- name: LEPUS_MEMORY_LIMIT
  valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: "1"}}
{{- range $name, $value := mergeOverwrite $settings .Values.settings }}
{{- $text := toString $value }}
{{- if kindIs "slice" $value }}{{ $text = join "," $value }}{{ else if kindIs "float64" $value }}{{ $text = toString (int64 $value) }}{{ end }}
{{- if $text }}
- name: LEPUS_{{ $name | upper | replace "-" "_" }}
  value: {{ quote $text }}
{{- end }}
{{- end }}
{{- with .Values.extraEnv }}
{{ toYaml . }}
{{- end }}
{{- end }}
