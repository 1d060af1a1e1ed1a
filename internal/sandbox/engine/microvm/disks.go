package microvm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/sandbox/engine"
	"cordon/internal/sandbox/engine/jailer"
	"cordon/internal/sandbox/engine/microvm/hostroot"
	"cordon/internal/sandbox/engine/microvm/kept"
	"cordon/internal/sandbox/engine/microvm/order"
	"cordon/internal/sandbox/image/erofs"
	"cordon/internal/sandbox/wire"
)

// Where the guest mounts the parts that only this engine has, before the agent makes its root of them.
const (
	filesPath = "/.cordon/files"
	bindsPath = "/.cordon/binds"
)

// gap lies before each part. The first keeps a booting kernel from reading any of them.
const gap = 1 << 20

// disks are the two that every machine has, so that one saved machine fits every Spec.
type disks struct {
	layout order.Layout
	// readOnly is served to QEMU, and writable is a file with no name.
	readOnly spans
	writable *os.File
	// tree is nil if there are no binds.
	tree *hostroot.Tree
	open []*os.File
}

func openDisks(ctx context.Context, h *parts, cache kept.Folder, spec engine.Spec) (_ *disks, err error) {
	d := &disks{}
	defer func() {
		if err != nil {
			d.close()
		}
	}()
	root := &d.layout.Root
	*root = wire.Root{Disk: engine.DiskPath, Writable: spec.Root.Writable, Mounts: []string{"/proc", "/dev", "/sys", order.Agent}, Options: "redirect_dir=on,index=off,metacopy=off"}
	for i, file := range engine.PackedFiles(spec) {
		f, err := os.Open(file)
		if err != nil {
			return nil, err
		}
		root.Lower = append(root.Lower, engine.LayerPath+strconv.Itoa(i))
		if err := d.addFile(root.Lower[i], f); err != nil {
			return nil, err
		}
	}
	if spec.Root.Packed == nil {
		root.Lower = append(root.Lower, filesPath)
	} else {
		for _, f := range spec.Root.Files {
			d.show(filesPath+f.Path, f.Path)
		}
	}
	if err := errors.Join(d.addBinds(cache, spec.Root), d.addWritable(ctx, h.mkfs, spec)); err != nil {
		return nil, err
	}
	files, err := engine.MemoryFile("files", 0)
	if err != nil {
		return nil, err
	}
	return d, errors.Join(writeFiles(files, spec), d.addFile(filesPath, files))
}

// digest stands for what in readOnly may differ although the Spec does not.
func (d *disks) digest() string {
	if d.tree == nil {
		return ""
	}
	return d.tree.Digest
}

func (d *disks) close() {
	for _, f := range d.open {
		_ = f.Close()
	}
}

func (d *disks) show(from, to string) {
	d.layout.Shown, d.layout.Root.Mounts = append(d.layout.Shown, order.Shown{From: from, To: to}), append(d.layout.Root.Mounts, to)
}

func (d *disks) add(at string, content io.ReaderAt, size int64) {
	part := order.Part{Offset: d.readOnly.size(), Size: size, Path: at}
	d.layout.Parts, d.readOnly = append(d.layout.Parts, part), append(d.readOnly, span{part.Offset, size, content})
}

func (d *disks) addFile(at string, f *os.File) error {
	d.open = append(d.open, f)
	size, err := f.Seek(0, io.SeekEnd)
	d.add(at, f, size)
	return err
}

func (d *disks) addBinds(cache kept.Folder, root engine.Root) error {
	if len(root.Binds) == 0 {
		return nil
	}
	tree, err := hostroot.Open(cache, root.Binds, root.Hidden)
	if err != nil {
		return err
	}
	d.tree = tree
	d.add(bindsPath, tree, tree.Size())
	for i, bind := range root.Binds {
		d.show(fmt.Sprintf("%s/%d", bindsPath, i), bind.Guest)
	}
	return nil
}

// writeFiles adds a place for each mount, or the agent would make it in the writable layer.
func writeFiles(to *os.File, spec engine.Spec) (err error) {
	files := []engine.File{{Path: order.Agent}}
	for _, dir := range []string{"/proc", "/dev", "/sys", "/tmp"} {
		files = append(files, engine.File{Path: dir, Mode: fs.ModeDir | 0o755})
	}
	for _, disk := range spec.Disks {
		files = append(files, engine.File{Path: disk.Path, Mode: fs.ModeDir | 0o755})
	}
	for _, bind := range spec.Root.Binds {
		info, err := os.Stat(bind.Host)
		if err != nil {
			return err
		}
		files = append(files, engine.File{Path: bind.Guest, Mode: info.Mode().Type() | 0o755})
	}
	out, root := erofs.NewWriter(to), erofs.NewFolder()
	for _, f := range append(files, spec.Root.Files...) {
		node := root
		for name := range strings.SplitSeq(path.Clean(f.Path)[1:], "/") {
			if node.Children[name] == nil {
				node.Children[name] = erofs.NewFolder()
			}
			node = node.Children[name]
		}
		switch f.Mode.Type() {
		case fs.ModeDir:
			node.Mode = unix.S_IFDIR | uint16(f.Mode.Perm())
		case fs.ModeSymlink:
			node.Mode, node.Target = unix.S_IFLNK|0o777, string(f.Data)
		default:
			node.Mode = unix.S_IFREG | uint16(f.Mode.Perm())
			node.Content, err = out.Store(bytes.NewReader(f.Data))
			if err != nil {
				return err
			}
		}
	}
	return out.Finish(root)
}

func (d *disks) addWritable(ctx context.Context, mkfs string, spec engine.Spec) (err error) {
	d.writable, err = os.CreateTemp(spec.Scratch.Path(), "disk")
	if err != nil {
		return err
	}
	d.open = append(d.open, d.writable)
	// With no name, it cannot outlive a crash.
	if err := errors.Join(os.Remove(d.writable.Name()), jailer.Give(d.writable)); err != nil {
		return err
	}
	end := int64(0)
	for i, disk := range engine.AllDisks(spec) {
		if i > 0 {
			d.layout.Root.Mounts = append(d.layout.Root.Mounts, disk.Path)
		}
		size, inodes := ext4Size(disk.MiB << 20)
		part := order.Part{Writable: true, Offset: end + gap, Size: size, Path: disk.Path}
		d.layout.Parts, end = append(d.layout.Parts, part), part.Offset+size
		err = d.writable.Truncate(end)
		if err == nil && spec.RestoreFrom == "" {
			err = format(ctx, mkfs, d.writable, part, inodes)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ext4Size adds to the room for files what ext4 takes: an inode for each block, bitmaps, and the kernel's reserve.
func ext4Size(room int64) (size, inodes int64) {
	inodes = min(max(room/erofs.BlockSize, 4096), 1<<24)
	size = room + 256*inodes + room/8192 + 64<<10
	return (size + min(size/49, 16<<20)) &^ (erofs.BlockSize - 1), inodes
}

// format makes a file system with no journal, since a machine that stops is never started from its disk alone.
func format(ctx context.Context, mkfs string, disk *os.File, part order.Part, inodes int64) error {
	cmd := exec.CommandContext(ctx, mkfs, "-qF", "-b4096", "-I256", "-m0", fmt.Sprint("-N", inodes),
		"-Onone,extent,filetype,dir_index,dir_nlink,large_file,huge_file,ext_attr,extra_isize,flex_bg,uninit_bg,sparse_super,sparse_super2",
		fmt.Sprint("-Enodiscard,lazy_itable_init=1,num_backup_sb=0,offset=", part.Offset), "/proc/self/fd/3", fmt.Sprint(part.Size>>10, "k"))
	cmd.Env, cmd.ExtraFiles = []string{"MKE2FS_CONFIG=" + os.DevNull}, []*os.File{disk}
	if said, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("making the disk for %s: %w: %s", part.Path, err, bytes.TrimSpace(said))
	}
	return nil
}
