{{- $monitoring := .Values.monitoring }}
{{- if $monitoring.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "lepus.metadata" (dict "root" . "labels" $monitoring.labels) }}
spec:
  selector:
    matchLabels: {{ set (include "lepus.selector" . | fromYaml) "app.kubernetes.io/component" "metrics" | toJson }}
  endpoints:
    - {port: prometheus, interval: {{ $monitoring.serviceMonitor.interval }}}
{{- end }}
{{- if $monitoring.alerts.enabled }}
{{- $ours := printf "namespace=%q, job=\"%s-metrics\"" .Release.Namespace (include "lepus.fullname" .) }}
{{- $group := (.Files.Get "files/alerts.yaml" | replace "job=\"lepus\"" $ours | fromYaml).groups | first }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "lepus.metadata" (dict "root" . "labels" $monitoring.labels) }}
spec:
  groups:
    - name: {{ $group.name }}
      rules:
        {{- range $group.rules }}
        {{- if not (has .alert $monitoring.alerts.disabled) }}
        {{- list . | toYaml | nindent 8 }}
        {{- end }}
        {{- end }}
{{- end }}
{{- if $monitoring.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
{{ include "lepus.metadata" (dict "root" . "suffix" "-grafana" "labels" $monitoring.dashboard.labels) }}
data:
  lepus.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
