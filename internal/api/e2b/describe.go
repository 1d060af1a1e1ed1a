package e2b

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"cordon/internal/api"
	"cordon/internal/api/e2b/envd"
	"cordon/internal/service/keys"
)

// annex is what E2B knows of a sandbox and the service does not.
type annex struct {
	Version  int               `json:"e2b"`
	Metadata map[string]string `json:"metadata,omitempty"`
	Network  network           `json:"network"`
	Internet *bool             `json:"internet,omitempty"`
	// WakeFor is the seconds for which traffic resumes it, or zero if traffic does not.
	WakeFor int64 `json:"wake_for_s,omitempty"`
}

const annexVersion = 1

func (a annex) String() string {
	a.Version = annexVersion
	text, _ := json.Marshal(a)
	return string(text)
}

func annexOf(info api.Sandbox) (a annex) {
	if json.Unmarshal([]byte(info.Annex), &a) != nil || a.Version != annexVersion {
		a = annex{Metadata: info.Labels}
	}
	return a
}

type identity struct {
	SandboxID   string `json:"sandboxID"`
	TemplateID  string `json:"templateID"`
	Alias       string `json:"alias"`
	ClientID    string `json:"clientID"`
	EnvdVersion string `json:"envdVersion"`
	Domain      string `json:"domain"`
}

func (s *Server) identify(info api.Sandbox) identity {
	return identity{info.ID, info.Template, info.Template, "cordon", envd.Version, s.Domain}
}

// access is the answer to whatever starts a sandbox or connects to one.
type access struct {
	identity
	EnvdAccessToken    string `json:"envdAccessToken"`
	TrafficAccessToken string `json:"trafficAccessToken,omitempty"`
}

func (s *Server) access(ctx context.Context, info api.Sandbox) access {
	a := access{identity: s.identify(info), EnvdAccessToken: s.token(keys.Of(ctx), forEnvd, info.ID)}
	if !annexOf(info).Network.AllowPublicTraffic {
		a.TrafficAccessToken = s.token(keys.Of(ctx), forTraffic, info.ID)
	}
	return a
}

type detail struct {
	identity
	Metadata     map[string]string `json:"metadata,omitempty"`
	StartedAt    time.Time         `json:"startedAt"`
	EndAt        time.Time         `json:"endAt"`
	State        api.Status        `json:"state"`
	CPUCount     int               `json:"cpuCount"`
	MemoryMB     int64             `json:"memoryMB"`
	DiskSizeMB   int64             `json:"diskSizeMB"`
	VolumeMounts []mount           `json:"volumeMounts,omitempty"`
	Internet     *bool             `json:"allowInternetAccess"`
	Network      network           `json:"network"`
	Lifecycle    lifecycle         `json:"lifecycle"`
}

type lifecycle struct {
	OnTimeout  string `json:"onTimeout"`
	AutoResume bool   `json:"autoResume"`
}

func (s *Server) describe(info api.Sandbox) detail {
	a, end := annexOf(info), info.CreatedAt
	if info.Status == api.Running {
		end = *cmp.Or(info.ExpiresAt, new(time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)))
	}
	if !a.Network.means(a.Internet, info.Egress) { // Another face has set it.
		a.Network.Outbound, a.Internet = outboundOf(info.Egress), nil
	}
	var mounts []mount
	for _, path := range slices.Sorted(maps.Keys(info.Volumes)) {
		mounts = append(mounts, mount{info.Volumes[path], path})
	}
	return detail{
		identity: s.identify(info), Metadata: a.Metadata, StartedAt: info.CreatedAt, EndAt: end, State: info.Status,
		CPUCount: info.VCPU, MemoryMB: info.MemoryMiB, DiskSizeMB: info.DiskMiB, VolumeMounts: mounts,
		Internet: a.Internet, Network: a.Network, Lifecycle: lifecycle{info.OnTimeout, a.WakeFor > 0},
	}
}
