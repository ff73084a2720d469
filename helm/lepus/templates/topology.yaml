{{- /*
The pods watch this file, so nothing about it may show in the Deployment. The revision lets them tell
a newer file from an older one while kubelets hand it out at different times.
*/ -}}
{{- $topology := deepCopy .Values.topology }}
{{- $admin := .Values.admin.user }}
{{- range $entry := concat $topology.permissions $topology.topicPermissions $topology.policies $topology.exchanges
  $topology.queues $topology.bindings $topology.delete.queues $topology.delete.exchanges }}
  {{- $_ := set $entry "vhost" ($entry.vhost | default "/") }}
{{- end }}
{{- range $binding := $topology.bindings }}
  {{- $_ := set $binding "destination_type" ($binding.destination_type | default "queue") }}
{{- end }}

{{- $users := list (dict "name" $admin "tags" (list "administrator") "password_file" "../secrets/admin-password-file") }}
{{- range $user := $topology.users }}
  {{- if eq $user.name $admin }}{{ fail (printf "topology.users has %q, which is admin.user" $admin) }}{{ end }}
  {{- with $user.passwordKey }}{{ $_ := set $user "password_file" . }}{{ end }}
  {{- $users = append $users (omit $user "passwordKey") }}
{{- end }}

{{- /* The administrator may do everything in each vhost, unless the values say otherwise. */}}
{{- $open := list "/" }}
{{- range $topology.vhosts }}{{ $open = append $open .name }}{{ end }}
{{- range $topology.permissions }}{{ if eq .user $admin }}{{ $open = without $open .vhost }}{{ end }}{{ end }}
{{- $permissions := $topology.permissions }}
{{- range uniq $open }}
  {{- $permissions = append $permissions (dict "user" $admin "vhost" . "configure" ".*" "write" ".*" "read" ".*") }}
{{- end }}

{{- $parameters := list }}
{{- range $component, $links := dict "pulsar-bridge" $topology.bridges "shovel" $topology.shovels }}
  {{- range $links }}
    {{- $parameters = append $parameters (dict "component" $component "vhost" (.vhost | default "/") "name" .name "value" (omit . "name" "vhost")) }}
  {{- end }}
{{- end }}

{{- $definitions := merge
  (dict "revision" .Release.Revision "users" $users "permissions" $permissions "topic_permissions" $topology.topicPermissions "parameters" $parameters)
  (pick $topology "vhosts" "policies" "exchanges" "queues" "bindings" "delete") }}
apiVersion: v1
kind: ConfigMap
{{ include "lepus.metadata" (dict "root" . "suffix" "-topology") }}
data:
  definitions.json: |
    {{- toPrettyJson $definitions | nindent 4 }}
