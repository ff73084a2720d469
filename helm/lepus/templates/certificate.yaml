{{- with .Values.tls.certManager.issuerRef }}
{{- $service := include "lepus.fullname" $ }}
{{- $namespaced := printf "%s.%s" $service $.Release.Namespace }}
{{- $names := list $service $namespaced (printf "%s.svc" $namespaced) (printf "%s.svc.%s" $namespaced $.Values.clusterDomain) }}
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "lepus.metadata" (dict "root" $) }}
spec:
  secretName: {{ include "lepus.tlsSecret" $ | quote }}
  issuerRef: {{ toJson . }}
  dnsNames: {{ concat $names $.Values.tls.certManager.dnsNames | toJson }}
  usages: [server auth, digital signature, key encipherment]
{{- end }}
