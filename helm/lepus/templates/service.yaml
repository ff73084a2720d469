apiVersion: v1
kind: Service
{{ include "lepus.metadata" (dict "root" . "annotations" .Values.service.annotations) }}
spec:
  type: {{ .Values.service.type }}
  {{- range $field := list "loadBalancerSourceRanges" "externalTrafficPolicy" }}
  {{- with get $.Values.service $field }}
  {{ $field }}: {{ toJson . }}
  {{- end }}
  {{- end }}
  selector: {{- include "lepus.selector" . | nindent 4 }}
  ports:
    {{- range $name, $open := include "lepus.ports" . | fromYaml }}
    - {name: {{ $name }}, port: {{ $open.port }}, targetPort: {{ $name }}, appProtocol: {{ $open.protocol }}}
    {{- end }}
---
{{- /* Apart, so that a load balancer never exposes the port that needs no login. */}}
apiVersion: v1
kind: Service
{{ include "lepus.metadata" (dict "root" . "suffix" "-metrics" "labels" (dict "app.kubernetes.io/component" "metrics")) }}
spec:
  clusterIP: None
  selector: {{- include "lepus.selector" . | nindent 4 }}
  ports:
    - {name: prometheus, port: 15692, targetPort: prometheus, appProtocol: http}
