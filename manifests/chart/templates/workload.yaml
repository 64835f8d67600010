{{- if eq (int .Values.port) (int .Values.healthPort) }}{{ fail "port and healthPort must differ" }}{{ end }}
apiVersion: v1
kind: ConfigMap
{{ include "ipwarden.metadata" . }}
data:
  config.yaml: |
    {{- include "ipwarden.config" . | nindent 4 }}
---
apiVersion: v1
kind: Service
{{ include "ipwarden.metadata" . }}
spec:
  selector: {app.kubernetes.io/name: ipwarden}
  ports:
    - {name: https, port: {{ .Values.port }}, targetPort: https, protocol: TCP}
    - {name: health, port: {{ .Values.healthPort }}, targetPort: health, protocol: TCP}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "ipwarden.metadata" . }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: ipwarden}
  unhealthyPodEvictionPolicy: AlwaysAllow
---
apiVersion: apps/v1
kind: Deployment
{{ include "ipwarden.metadata" . }}
spec:
  replicas: {{ .Values.replicaCount }}
  selector:
    matchLabels: {app.kubernetes.io/name: ipwarden}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {app.kubernetes.io/name: ipwarden}
      annotations:
        ipwarden.internal/config-sha256: {{ include "ipwarden.config" . | sha256sum | quote }}
    spec:
      serviceAccountName: ipwarden
      {{- range $field := list "hostNetwork" "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with get $.Values $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: ipwarden}
          matchLabelKeys: [pod-template-hash]
      containers:
        - name: ipwarden
          {{- with .Values.image }}
          image: {{ printf "%s:%s@%s" .repository (.tag | default $.Chart.AppVersion) .digest | trimSuffix "@" | quote }}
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
            - {{ printf "--api-server=%s" . | quote }}
            {{- end }}
            {{- if .Values.certManager.enabled }}
            - --cert-dir=/etc/ipwarden-tls
            {{- end }}
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}
            - name: POD_IPS
              valueFrom:
                fieldRef: {apiVersion: v1, fieldPath: status.podIPs}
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
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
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
        - {name: tls, secret: {secretName: ipwarden-serving}}
        {{- end }}
