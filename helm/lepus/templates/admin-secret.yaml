{{- /*
A random password is made only when the cluster can be seen to lack one. Without a cluster, lookup finds
nothing at all, and nothing is rendered, so the output never differs from one render to the next.
*/ -}}
{{- if not .Values.admin.existingSecret }}
{{- $found := lookup "v1" "Secret" .Release.Namespace (include "lepus.adminSecret" .) }}
{{- $password := "" }}
{{- if not $found }}
  {{- if lookup "v1" "Secret" .Release.Namespace "" }}{{ $password = randAlphaNum 32 | b64enc }}{{ end }}
{{- else if eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $found) .Release.Name }}
  {{- $password = dig "data" .Values.admin.key "" $found | required "admin.key names no key of the administrator's Secret" }}
{{- end }}
{{- with $password }}
apiVersion: v1
kind: Secret
{{ include "lepus.metadata" (dict "root" $ "suffix" "-admin" "annotations" (dict "helm.sh/resource-policy" "keep")) }}
data:
  username: {{ b64enc $.Values.admin.user | quote }}
  {{ quote $.Values.admin.key }}: {{ quote . }}
{{- end }}
{{- end }}
