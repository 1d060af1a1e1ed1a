package gvisor

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	specs "github.com/opencontainers/runtime-spec/specs-go"

	"cordon/internal/sandbox/engine"
	"cordon/internal/sandbox/engine/gvisor/layout"
	"cordon/internal/sandbox/engine/jail"
	"cordon/internal/sandbox/wire"
)

const agentPath = "/.cordon/agent"

// diskFile is what runsc calls the file that holds a disk.
const diskFile = ".gvisor.filestore." + containerID

const containerID = "sandbox"

// jailConfig lays out the jail: runsc, its bundle, and the guest's root.
func (e Engine) jailConfig(spec engine.Spec, disk string) (jail.Config, error) {
	runsc, sidecars, err := e.findRunsc()
	if err != nil {
		return jail.Config{}, err
	}
	binds := append([]engine.Bind{{Host: filepath.Join(e.Programs, "cordon-guest"), Guest: agentPath}}, spec.Root.Binds...)
	bundle, err := json.Marshal(ociSpec(spec, binds))
	if err != nil {
		return jail.Config{}, err
	}
	config := jail.Config{
		Args: append(slices.Clone(runscFlags), "run", "--bundle="+layout.Bundle, containerID),
		Link: true,
		Files: []engine.File{
			{Path: "/tmp", Mode: fs.ModeDir | 0o755},
			{Path: layout.Spec, Mode: 0o644, Data: bundle},
			// gVisor holds that a guest which sees a single core breaks some programs.
			{Path: layout.BootFlags, Mode: 0o644, Data: fmt.Appendf(nil, "--cpu-num=%d --total-memory=%d", max(2, spec.CPUs), spec.MemoryMiB<<20)},
			// gVisor would cover an empty /tmp with a tmpfs.
			{Path: layout.Rootfs + "/tmp/.keep", Mode: 0o644},
		},
		Mounts: []jail.Mount{
			{Host: runsc, Path: layout.Runsc},
			{Host: disk, Path: layout.Disk, Writable: true},
			{Host: os.DevNull, Path: os.DevNull, Writable: true},
		},
	}
	if spec.SaveTo != "" {
		config.Mounts = append(config.Mounts, jail.Mount{Host: spec.SaveTo, Path: layout.SaveTo, Writable: true})
	}
	if spec.RestoreFrom != "" {
		config.Mounts = append(config.Mounts, jail.Mount{Host: spec.RestoreFrom, Path: layout.RestoreFrom})
		config.Args = append(slices.Clone(runscFlags), "restore", "--background", "--image-path="+layout.RestoreFrom, "--bundle="+layout.Bundle, containerID)
	}
	// Older official releases are a single file.
	if _, err := os.Stat(sidecars); e.Runsc == "" || err == nil {
		config.Mounts = append(config.Mounts, jail.Mount{Host: sidecars, Path: layout.Sidecars})
	}
	for i, file := range engine.PackedFiles(spec) {
		config.Mounts = append(config.Mounts, jail.Mount{Host: file, Path: layout.Packed + strconv.Itoa(i)})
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

// findRunsc also returns the folder in which runsc has its helper programs.
func (e Engine) findRunsc() (runsc, sidecars string, err error) {
	named := cmp.Or(e.Runsc, filepath.Join(e.Programs, "cordon-runsc"))
	runsc, err = engine.RealPath(named)
	if err != nil {
		return "", "", fmt.Errorf("gVisor's runtime is not at %s: %w", named, err)
	}
	return runsc, filepath.Join(filepath.Dir(runsc), "gvisor-bin"), nil
}

// runscFlags starts with the program.
var runscFlags = []string{
	layout.Runsc,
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
	"--overlay2=none", // The agent makes the overlay, since runsc's takes only one layer.
	"--panic-log=/proc/self/fd/2",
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
		Root:     &specs.Root{Path: layout.Rootfs, Readonly: true},
		Process: &specs.Process{
			Cwd:             "/",
			NoNewPrivileges: true,
			Capabilities:    &specs.LinuxCapabilities{Bounding: caps, Effective: caps, Permitted: caps},
			Rlimits:         []specs.POSIXRlimit{{Type: "RLIMIT_NOFILE", Soft: wire.OpenFiles, Hard: wire.OpenFiles}},
		},
		Mounts: []specs.Mount{
			{Destination: "/dev/shm", Type: "tmpfs", Options: []string{"mode=1777"}},
			{Destination: "/sys/fs/cgroup", Type: "cgroup2"},
		},
		Annotations: map[string]string{},
		Linux: &specs.Linux{Namespaces: []specs.LinuxNamespace{
			{Type: specs.NetworkNamespace, Path: "/proc/1/ns/net"},
			{Type: specs.PIDNamespace},
			{Type: specs.MountNamespace},
		}},
	}
	root := wire.Root{Disk: engine.DiskPath, Writable: machine.Root.Writable, Mounts: []string{"/proc", "/dev", "/sys"}}
	for i, disk := range engine.AllDisks(machine) {
		source, size := fmt.Sprintf("%s/%d", layout.Disk, i), fmt.Sprintf("size=%dm", disk.MiB)
		spec.Mounts = append(spec.Mounts, specs.Mount{Destination: disk.Path, Source: source, Type: "bind", Options: []string{"rw", size}})
		// These make it a file system of gVisor's own, kept in one file on the host.
		for key, value := range map[string]string{"source": source, "type": "tmpfs", "share": "container", "options": "rw," + size} {
			spec.Annotations[fmt.Sprintf("dev.gvisor.spec.mount.disk%d.%s", i, key)] = value
		}
		if i > 0 {
			root.Mounts = append(root.Mounts, disk.Path)
		}
	}
	for i := range engine.PackedFiles(machine) {
		root.Lower = append(root.Lower, engine.LayerPath+strconv.Itoa(i))
		spec.Mounts = append(spec.Mounts, specs.Mount{Destination: root.Lower[i], Source: layout.Packed + strconv.Itoa(i), Type: "erofs", Options: []string{"ro"}})
	}
	if machine.Root.Packed == nil {
		root.Lower = append(root.Lower, "/")
	} else {
		for _, f := range machine.Root.Files {
			root.Mounts = append(root.Mounts, f.Path)
		}
	}
	for _, b := range binds {
		root.Mounts = append(root.Mounts, b.Guest)
	}
	argument, _ := json.Marshal(root)
	spec.Process.Args = []string{agentPath, string(argument)}
	return spec
}
