{{/* Leaves room for the longest suffix, "-topology". */}}
{{- define "lepus.fullname" -}}
{{- $name := contains "lepus" .Release.Name | ternary .Release.Name (printf "%s-lepus" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 54 | trimSuffix "-" -}}
{{- end }}

{{- define "lepus.selector" -}}
app.kubernetes.io/name: lepus
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: server
{{- end }}

{{/* Takes root, and optionally suffix, labels and annotations. */}}
{{- define "lepus.metadata" -}}
{{- $own := include "lepus.selector" .root | fromYaml -}}
{{- $_ := set $own "app.kubernetes.io/version" .root.Chart.AppVersion -}}
{{- $_ := set $own "app.kubernetes.io/managed-by" .root.Release.Service -}}
metadata:
  name: {{ printf "%s%s" (include "lepus.fullname" .root) (.suffix | default "") | quote }}
  namespace: {{ .root.Release.Namespace | quote }}
  labels: {{- merge (dict) (.labels | default dict) $own .root.Values.commonLabels | toYaml | nindent 4 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{- define "lepus.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end -}}
{{- end }}

{{- define "lepus.adminSecret" -}}
{{ .Values.admin.existingSecret | default (printf "%s-admin" (include "lepus.fullname" .)) }}
{{- end }}

{{/* Empty if TLS is off. */}}
{{- define "lepus.tlsSecret" -}}
{{- if .Values.tls.existingSecret -}}
{{ .Values.tls.existingSecret }}
{{- else if .Values.tls.certManager.issuerRef -}}
{{ include "lepus.fullname" . }}-tls
{{- end -}}
{{- end }}

{{- define "lepus.pulsarNamespace" -}}
{{ .Values.pulsar.namespace | default (printf "lepus/%s.%s" .Release.Namespace .Release.Name) }}
{{- end }}

{{/* The ports for clients that are open, by name. */}}
{{- define "lepus.ports" -}}
{{- if not .Values.tls.only }}
amqp: {port: 5672, protocol: amqp}
management: {port: 15672, protocol: http}
{{- end }}
{{- if include "lepus.tlsSecret" . }}
amqps: {port: 5671, protocol: amqps}
management-tls: {port: 15671, protocol: https}
{{- end }}
{{- end }}

{{/* What the server's pods and the test's have in common. */}}
{{- define "lepus.podBasics" -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext: {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $field := list "nodeSelector" "tolerations" }}
{{- with get $.Values $field }}
{{ $field }}: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{- define "lepus.containerBasics" -}}
image: {{ include "lepus.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext: {{- toYaml .Values.securityContext | nindent 2 }}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{/* Refuses values that the schema cannot. */}}
{{- define "lepus.validate" -}}
{{- $tls := include "lepus.tlsSecret" . -}}
{{- with .Values -}}
{{- $_ := required "pulsar.url is required, such as pulsar://pulsar-broker.pulsar.svc.cluster.local:6650" .pulsar.url -}}
{{- $_ := required "pulsar.adminUrl is required, such as http://pulsar-broker.pulsar.svc.cluster.local:8080" .pulsar.adminUrl -}}
{{- if gt (list .pulsar.token.existingSecret .pulsar.oauth2.existingSecret .pulsar.tls.clientCertificateSecret | compact | len) 1 -}}
{{- fail "set only one of pulsar.token, pulsar.oauth2 and pulsar.tls.clientCertificateSecret" -}}
{{- end -}}
{{- if and .pulsar.oauth2.issuer (not .pulsar.oauth2.existingSecret) -}}
{{- fail "pulsar.oauth2.issuer needs pulsar.oauth2.existingSecret" -}}
{{- end -}}
{{- if and (not $tls) (or .tls.only .tls.clientCA.existingSecret) -}}
{{- fail "tls.only and tls.clientCA need tls.existingSecret or tls.certManager.issuerRef" -}}
{{- end -}}
{{- if and .tls.requireClientCertificate (not .tls.clientCA.existingSecret) -}}
{{- fail "tls.requireClientCertificate needs tls.clientCA.existingSecret" -}}
{{- end -}}
{{- end -}}
{{- end }}
