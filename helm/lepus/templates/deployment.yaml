{{- include "lepus.validate" . -}}
{{- $selector := include "lepus.selector" . | fromYaml -}}
apiVersion: apps/v1
kind: Deployment
{{ include "lepus.metadata" (dict "root" .) }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (dict) $selector .Values.podLabels .Values.commonLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "lepus.podBasics" . | nindent 6 }}
      serviceAccountName: {{ include "lepus.fullname" . | quote }}
      terminationGracePeriodSeconds: {{ add .Values.shutdown.delaySeconds .Values.shutdown.drainSeconds 30 }}
      {{- range $field := list "affinity" "priorityClassName" "initContainers" "topologySpreadConstraints" }}
      {{- with get $.Values $field }}
      {{ $field }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      {{- if not .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- toYaml $selector | nindent 14 }}
        {{- end }}
      {{- end }}
      containers:
        - name: lepus
          {{- include "lepus.containerBasics" . | nindent 10 }}
          args: [serve]
          env: {{- include "lepus.env" . | nindent 12 }}
          ports:
            {{- range $name, $open := include "lepus.ports" . | fromYaml }}
            - {name: {{ $name }}, containerPort: {{ $open.port }}}
            {{- end }}
            - {name: prometheus, containerPort: 15692}
            - {name: peer, containerPort: 7672}
          {{- range $probe, $path := dict "startup" "/readyz" "readiness" "/readyz" "liveness" "/healthz" }}
          {{ $probe }}Probe:
            httpGet: {path: {{ $path }}, port: prometheus}
            {{- get $.Values.probes $probe | toYaml | nindent 12 }}
          {{- end }}
          {{- if and .Values.shutdown.delaySeconds (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) }}
          lifecycle:
            preStop:
              sleep: {seconds: {{ .Values.shutdown.delaySeconds }}}
          {{- end }}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - {name: secrets, mountPath: /etc/lepus/secrets, readOnly: true}
            - {name: topology, mountPath: /etc/lepus/topology, readOnly: true}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
        {{- with .Values.sidecars }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      volumes:
        - name: secrets
          projected:
            sources:
              {{- range $flag, $from := include "lepus.secretFiles" . | fromYaml }}
              - secret:
                  name: {{ first $from | quote }}
                  items: [{key: {{ last $from | quote }}, path: {{ $flag }}}]
              {{- end }}
        {{- /* Whole Secrets are mounted, so that a new user does not change the pod. */}}
        - name: topology
          projected:
            sources:
              - configMap: {name: {{ include "lepus.fullname" . }}-topology}
              - secret: {name: {{ include "lepus.fullname" . }}-users, optional: true}
              {{- range .Values.topology.passwordSecrets }}
              - secret: {name: {{ quote . }}}
              {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
