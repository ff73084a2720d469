apiVersion: v1
kind: ServiceAccount
{{ include "lepus.metadata" (dict "root" . "annotations" .Values.serviceAccountAnnotations) }}
automountServiceAccountToken: false
