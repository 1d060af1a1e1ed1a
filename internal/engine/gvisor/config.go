package gvisor

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	specs "github.com/opencontainers/runtime-spec/specs-go"

	"cordon/internal/engine"
	"cordon/internal/engine/gvisor/jail"
	"cordon/internal/engine/gvisor/jail/layout"
	"cordon/internal/wire"
)

const agentPath = "/.cordon/agent"

// jailConfig lays out the jail: runsc, its bundle, and the guest's root.
func (e Engine) jailConfig(spec engine.Spec, disk string) (jail.Config, error) {
	named, err := filepath.Abs(cmp.Or(e.Runsc, filepath.Join(e.Programs, "cordon-runsc")))
	if err != nil {
		return jail.Config{}, err
	}
	runsc, err := filepath.EvalSymlinks(named)
	if err != nil {
		return jail.Config{}, fmt.Errorf("gVisor's runtime is not at %s: %w", named, err)
	}
	binds := append([]engine.Bind{{Host: filepath.Join(e.Programs, "cordon-guest"), Guest: agentPath}}, spec.Root.Binds...)
	bundle, err := json.Marshal(ociSpec(spec, binds))
	if err != nil {
		return jail.Config{}, err
	}
	config := jail.Config{
		Args: runscArgs(spec),
		Files: []engine.File{
			{Path: "/tmp", Mode: fs.ModeDir | 0o755},
			{Path: layout.Spec, Mode: 0o644, Data: bundle},
			// gVisor holds that a guest which sees a single core breaks some programs.
			{Path: layout.BootFlags, Mode: 0o644, Data: fmt.Appendf(nil, "--cpu-num=%d --total-memory=%d", max(2, spec.CPUs), spec.MemoryMiB<<20)},
			// gVisor covers an empty /tmp with a tmpfs outside the disk budget.
			{Path: layout.Rootfs + "/tmp/.keep", Mode: 0o644},
		},
		Mounts: []jail.Mount{
			{Host: runsc, Path: layout.Runsc},
			{Host: disk, Path: layout.Disk, Writable: true},
			{Host: os.DevNull, Path: os.DevNull, Writable: true},
		},
	}
	// Older official releases are a single file.
	if sidecars := filepath.Join(filepath.Dir(runsc), "gvisor-bin"); e.Runsc == "" || exists(sidecars) {
		config.Mounts = append(config.Mounts, jail.Mount{Host: sidecars, Path: layout.Sidecars})
	}
	if packed := spec.Root.Packed; packed != nil {
		config.Mounts = append(config.Mounts, jail.Mount{Host: packed.Path, Path: layout.Packed})
	}
	for _, f := range spec.Root.Files {
		f.Path = layout.Rootfs + f.Path
		config.Files = append(config.Files, f)
	}
	for _, b := range binds {
		config.Mounts = append(config.Mounts, jail.Mount{Host: b.Host, Path: layout.Rootfs + b.Guest})
	}
	for _, dir := range spec.Root.Hidden {
		config.Hidden = append(config.Hidden, layout.Rootfs+dir)
	}
	return config, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func runscArgs(spec engine.Spec) []string {
	return []string{
		"--root=" + layout.State,
		"--platform=systrap",
		"--network=sandbox",
		"--gso=false", // The gateway reads plain frames.
		"--ignore-cgroups",
		"--in-sandbox-cgroup=v2",
		"--gofer-network-namespace=new",
		"--host-settings=ignore",
		"--signal-unkillable-policy=linux",
		"--file-access-mounts=exclusive",
		// Only the root is writable, so its layer is the whole disk budget.
		fmt.Sprintf("--overlay2=root:dir=%s,size=%dm", layout.Disk, spec.DiskMiB),
		"--panic-log=/proc/self/fd/2",
		"run", "--bundle=" + layout.Bundle, "sandbox",
	}
}

func ociSpec(machine engine.Spec, binds []engine.Bind) specs.Spec {
	// These are capabilities of gVisor's kernel, not the host's. The agent keeps
	// the last two from every command.
	caps := []string{
		"CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_FSETID", "CAP_KILL", "CAP_NET_BIND_SERVICE", "CAP_SETGID", "CAP_SETUID",
		"CAP_SETPCAP", "CAP_SYS_ADMIN",
	}
	spec := specs.Spec{
		Version:  specs.Version,
		Hostname: wire.Hostname,
		Root:     &specs.Root{Path: layout.Rootfs},
		Process: &specs.Process{
			Args:            []string{agentPath},
			Cwd:             "/",
			NoNewPrivileges: true,
			Capabilities:    &specs.LinuxCapabilities{Bounding: caps, Effective: caps, Permitted: caps},
			Rlimits:         []specs.POSIXRlimit{{Type: "RLIMIT_NOFILE", Soft: 65536, Hard: 65536}},
		},
		Mounts: []specs.Mount{
			{Destination: "/dev/shm", Type: "tmpfs", Options: []string{"mode=1777"}},
			{Destination: "/sys/fs/cgroup", Type: "cgroup2"},
		},
		Linux: &specs.Linux{Namespaces: []specs.LinuxNamespace{
			{Type: specs.NetworkNamespace, Path: "/proc/1/ns/net"},
			{Type: specs.PIDNamespace},
			{Type: specs.MountNamespace},
		}},
	}
	if machine.Root.Packed != nil {
		// These take the place of --overlay2.
		spec.Annotations = map[string]string{
			"dev.gvisor.spec.rootfs.type":    "erofs",
			"dev.gvisor.spec.rootfs.source":  layout.Packed,
			"dev.gvisor.spec.rootfs.overlay": "dir=" + layout.Disk,
			"dev.gvisor.spec.rootfs.options": fmt.Sprintf("size=%dm", machine.DiskMiB),
		}
		for _, f := range machine.Root.Files {
			binds = append(binds, engine.Bind{Guest: f.Path})
		}
	}
	for _, b := range binds {
		spec.Mounts = append(spec.Mounts, specs.Mount{
			Destination: b.Guest, Source: layout.Rootfs + b.Guest, Type: "bind", Options: []string{"rbind", "ro"},
		})
	}
	return spec
}
