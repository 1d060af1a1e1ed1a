package microvm

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cavaliergopher/cpio"

	"cordon/internal/sandbox/engine"
	"cordon/internal/sandbox/engine/microvm/order"
)

// kernelFolder is where Setup unpacks the distribution's kernel, for every user of the host.
const kernelFolder = "/var/lib/cordon-kernel"

// drivers are what the guest needs of its kernel, built in or as modules.
var drivers = []string{"virtio_mmio", "virtio_blk", "virtio_net", "virtio_console", "erofs", "overlay", "ext4"}

// checksums are modules that others use without naming them.
var checksums = []string{"crc32c_generic"}

// kernel has no folder of modules if all is built in.
type kernel struct{ image, folder string }

// findKernel looks for the modules where distributions put them, from the root that the image is in.
func findKernel(named string) (k kernel, err error) {
	if named == "" {
		found, _ := filepath.Glob(kernelFolder + "/boot/vmlinuz-*")
		if len(found) == 0 {
			return k, engine.Lack(errors.New("the guest's kernel is missing"), runSetup)
		}
		named = found[0]
	}
	k.image, err = engine.RealPath(named)
	if err != nil {
		return k, engine.Lack(fmt.Errorf("there is no kernel at %s", named), "correct --kernel, or leave it out")
	}
	if info, err := os.Stat(k.image); err != nil || !info.Mode().IsRegular() || info.Mode()&0o004 == 0 {
		return k, engine.Lack(fmt.Errorf("the kernel %s is not a file that every user may read", k.image), "name a copy that is")
	}
	dir, release := filepath.Dir(k.image), strings.TrimPrefix(filepath.Base(k.image), "vmlinuz-")
	for _, folder := range []string{".", "../lib/modules/" + release, "../usr/lib/modules/" + release} {
		if _, err := os.Stat(filepath.Join(dir, folder, "modules.builtin")); err == nil {
			k.folder = filepath.Join(dir, folder)
		}
	}
	return k, nil
}

func moduleName(path string) string {
	name, _, _ := strings.Cut(filepath.Base(path), ".ko")
	return strings.ReplaceAll(name, "-", "_")
}

// modules maps names to files, and fails if one of the drivers is missing.
func (k kernel) modules() (map[string]string, error) {
	files := map[string]string{}
	if k.folder == "" {
		return files, nil
	}
	err := filepath.WalkDir(k.folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && strings.Contains(entry.Name(), ".ko") {
			files[moduleName(path)] = path
		}
		return err
	})
	list, failed := os.ReadFile(filepath.Join(k.folder, "modules.builtin"))
	if err := errors.Join(err, failed); err != nil {
		return nil, err
	}
	for _, driver := range drivers {
		if files[driver] == "" && !slices.ContainsFunc(strings.Fields(string(list)), func(path string) bool { return moduleName(path) == driver }) {
			return nil, engine.Lack(fmt.Errorf("the kernel %s has no %s", k.image, driver), "name another with --kernel, or run: cordon setup microvm")
		}
	}
	return files, nil
}

// writeInitrd packs the agent, and each module after those that it needs.
func (k kernel) writeInitrd(to io.Writer, agent string) error {
	files, err := k.modules()
	if err != nil {
		return err
	}
	archive, count := cpio.NewWriter(to), 0
	add := func(path string, mode cpio.FileMode, data []byte) error {
		err := archive.WriteHeader(&cpio.Header{Name: path[1:], Mode: mode | 0o755, Size: int64(len(data))})
		if err == nil {
			_, err = archive.Write(data)
		}
		return err
	}
	var addModules func(names []string) error
	addModules = func(names []string) error {
		for _, name := range names {
			path := files[moduleName(name)]
			delete(files, moduleName(name))
			if path == "" {
				continue
			}
			code, needs, err := readModule(path)
			if err != nil {
				return fmt.Errorf("reading %s: %w", path, err)
			} else if err := addModules(needs); err != nil {
				return err
			}
			count++
			if err := add(fmt.Sprintf("%s/%02d-%s", order.Modules, count, name), cpio.TypeReg, code); err != nil {
				return err
			}
		}
		return nil
	}
	program, err := os.ReadFile(agent)
	return errors.Join(err, add(filepath.Dir(order.Agent), cpio.TypeDir, nil), add(order.Agent, cpio.TypeReg, program),
		add(order.Modules, cpio.TypeDir, nil), addModules(slices.Concat(checksums, drivers)), archive.Close())
}

func readModule(path string) (code []byte, needs []string, err error) {
	if tool := map[string]string{".xz": "xz", ".zst": "zstd", ".gz": "gzip"}[filepath.Ext(path)]; tool != "" {
		code, err = exec.Command(tool, "-dc", path).Output()
	} else {
		code, err = os.ReadFile(path)
	}
	if err != nil {
		return nil, nil, err
	}
	module, err := elf.NewFile(bytes.NewReader(code))
	if err != nil || module.Section(".modinfo") == nil {
		return nil, nil, errors.New("it is not a kernel's module")
	}
	info, err := module.Section(".modinfo").Data()
	for field := range strings.SplitSeq(string(info), "\x00") {
		if list, ok := strings.CutPrefix(field, "depends="); ok && list != "" {
			needs = strings.Split(list, ",")
		}
	}
	return code, needs, err
}
