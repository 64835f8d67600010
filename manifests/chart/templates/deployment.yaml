{{- $podSecurity := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") }}
{{- $security := dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL")) }}
{{- $overNodes := dict "maxSkew" 1 "topologyKey" "kubernetes.io/hostname" "whenUnsatisfiable" "ScheduleAnyway" "matchLabelKeys" (list "pod-template-hash") -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "ipwarden.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "ipwarden.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicaCount }}
  selector:
    matchLabels: {{- include "ipwarden.selectorLabels" . | nindent 6 }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {{- include "ipwarden.labelsWith" (list . .Values.podLabels) | nindent 8 }}
      annotations:
        {{- /* `serve` reads its ConfigMap once, so a change there must make new pods. */}}
        ipwarden.internal/config-sha256: {{ print (include "ipwarden.config" .) (.Values.clientCA | default "") | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "ipwarden.serviceAccountName" . | quote }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      {{- end }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.tolerations }}
      tolerations: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.affinity }}
      affinity: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      terminationGracePeriodSeconds: 40 # the shutdown delay, then the longest admission call
      securityContext: {{- mergeOverwrite $podSecurity (.Values.podSecurityContext | default dict) | toYaml | nindent 8 }}
      topologySpreadConstraints:
        {{- range .Values.topologySpreadConstraints | default (list $overNodes) }}
        - {{ toYaml . | indent 10 | trim }}
          {{- if not (hasKey . "labelSelector") }}
          labelSelector:
            matchLabels: {{- include "ipwarden.selectorLabels" $ | nindent 14 }}
          {{- end }}
        {{- end }}
      containers:
        - name: ipwarden
          {{- with .Values.image }}
          image: "{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}{{ with .digest }}@{{ . }}{{ end }}"
          {{- with .pullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          {{- end }}
          args:
            - serve
            - --listen=:{{ .Values.port }}
            - --health-listen=:{{ .Values.healthPort }}
            - --namespace=$(POD_NAMESPACE)
            - --config=/etc/ipwarden/config.yaml
            {{- with .Values.apiServer }}
            - {{ print "--api-server=" . | quote }}
            {{- end }}
            {{- with .Values.gracePeriod }}
            - --grace-period={{ . }}
            {{- end }}
            {{- if .Values.clientCA }}
            - --client-ca=/etc/ipwarden/client-ca.crt
            {{- end }}
            {{- if .Values.certManager.enabled }}
            - --cert-dir=/etc/ipwarden-tls
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}
            - name: POD_IPS
              valueFrom:
                fieldRef: {apiVersion: v1, fieldPath: status.podIPs}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: https, containerPort: {{ .Values.port }}, protocol: TCP}
            - {name: health, containerPort: {{ .Values.healthPort }}, protocol: TCP}
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- mergeOverwrite $security (.Values.securityContext | default dict) | toYaml | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/ipwarden, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.certManager.enabled }}
            - {name: tls, mountPath: /etc/ipwarden-tls, readOnly: true}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: ipwarden}}
        - {name: tmp, emptyDir: {medium: Memory, sizeLimit: 8Mi}}
        {{- if .Values.certManager.enabled }}
        - {name: tls, secret: {secretName: {{ include "ipwarden.fullname" . }}-serving}}
        {{- end }}
