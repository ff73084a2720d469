{{- $service := include "lepus.fullname" . -}}
{{- $tlsSecret := include "lepus.tlsSecret" . -}}
apiVersion: v1
kind: Pod
{{ include "lepus.metadata" (dict "root" . "suffix" "-test"
  "labels" (dict "app.kubernetes.io/component" "test")
  "annotations" (dict "helm.sh/hook" "test" "helm.sh/hook-delete-policy" "before-hook-creation")) }}
spec:
  {{- include "lepus.podBasics" . | nindent 2 }}
  restartPolicy: Never
  containers:
    - name: check
      {{- include "lepus.containerBasics" . | nindent 6 }}
      args:
        - check
        - --timeout=3m
        - --wait-for=http://{{ $service }}-metrics:15692/topologyz?revision={{ .Release.Revision }}
        - {{ printf "--user=%s" .Values.admin.user | quote }}
        - --password-file=/etc/lepus/secrets/password
        {{- if and $tlsSecret (not .Values.tls.requireClientCertificate) }}
        - --url=amqps://{{ $service }}:5671/
        - --server-cert-file=/etc/lepus/secrets/server.crt
        {{- else if .Values.tls.only }}
        - --url=amqps://{{ $service }}:5671/
        - --server-cert-file=/etc/lepus/secrets/server.crt
        - --cert-file=/etc/lepus/secrets/client.crt
        - --key-file=/etc/lepus/secrets/client.key
        {{- else }}
        - --url=amqp://{{ $service }}:5672/
        {{- end }}
      resources:
        requests: {cpu: 50m, memory: 64Mi}
        limits: {memory: 64Mi}
      volumeMounts:
        - {name: secrets, mountPath: /etc/lepus/secrets, readOnly: true}
  volumes:
    - name: secrets
      projected:
        sources:
          - secret:
              name: {{ include "lepus.adminSecret" . | quote }}
              items: [{key: {{ quote .Values.admin.key }}, path: password}]
          {{- with $tlsSecret }}
          - secret:
              name: {{ quote . }}
              items: [{key: tls.crt, path: server.crt}]
          {{- end }}
          {{- if and .Values.tls.only .Values.tls.requireClientCertificate }}
          - secret:
              name: {{ $service }}-test-tls
              items: [{key: tls.crt, path: client.crt}, {key: tls.key, path: client.key}]
          {{- end }}
