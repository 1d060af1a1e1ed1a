// Package sink is the part of the watch that runs in gVisor's kernel, as a sink of
// its trace points. It picks the few opens that matter where they happen, since
// gVisor's own sink would send every one out, by a path that is not resolved. It
// trusts its configuration and the guest's first process, and no other.
package sink

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
	"gvisor.dev/gvisor/pkg/abi/linux"
	"gvisor.dev/gvisor/pkg/context"
	"gvisor.dev/gvisor/pkg/fd"
	"gvisor.dev/gvisor/pkg/hostarch"
	"gvisor.dev/gvisor/pkg/sentry/kernel"
	"gvisor.dev/gvisor/pkg/sentry/seccheck"
	pb "gvisor.dev/gvisor/pkg/sentry/seccheck/points/points_go_proto"
	"gvisor.dev/gvisor/pkg/sentry/vfs"

	"cordon/internal/sandbox/engine/gvisor/watch"
)

// Register makes the sink known. runsc and the kernel must both call it.
func Register() {
	seccheck.RegisterSink(seccheck.SinkDesc{Name: watch.SinkName, Setup: handOver, New: start})
}

// handOver runs in runsc, which passes the file on to the kernel.
func handOver(config map[string]any) (*os.File, error) {
	number, ok := config["fd"].(float64)
	if !ok {
		return nil, errors.New("the watch has no log")
	}
	unix.CloseOnExec(int(number))
	return os.NewFile(uintptr(number), "watch"), nil
}

func start(config map[string]any, log *fd.FD) (seccheck.Sink, error) {
	paths, ok := config["paths"].([]any)
	if !ok || log == nil {
		return nil, errors.New("the watch has no paths or no log")
	}
	return &sink{
		paths: paths, log: log, end: watch.HeaderSize,
		files: map[inode]int{}, origins: map[kernel.ThreadID]origin{}, logged: map[watch.Event]bool{},
	}, nil
}

const agent kernel.ThreadID = 1

// inode is a file, by whatever name.
type inode struct {
	device [2]uint32
	number uint64
}

// origin is how a process was started. It is noted at the time, since a process
// can rewrite its arguments and variables, and outlive its parents.
type origin struct {
	command, pkg string
	// installed says that pkg is a dependency, which answers for all that its script starts.
	installed bool
}

type sink struct {
	seccheck.SinkDefaults
	paths []any
	log   *fd.FD

	mu sync.RWMutex
	// files has an index into paths for each, and systems the file systems that they are on.
	files   map[inode]int
	systems []*vfs.Filesystem
	// origins is bounded by the kernel's range of process numbers, and logged by the log's size.
	origins      map[kernel.ThreadID]origin
	logged       map[watch.Event]bool
	end, dropped int64
}

func (*sink) Name() string { return watch.SinkName }

func (s *sink) Clone(ctx context.Context, _ seccheck.FieldSet, info *pb.CloneInfo) error {
	if info.GetFlags()&linux.CLONE_THREAD == 0 {
		parent := kernel.TaskFromContext(ctx).TGIDInRoot()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.origins[kernel.ThreadID(info.GetCreatedThreadGroupId())] = s.origins[parent]
	}
	return nil
}

func (s *sink) Execve(ctx context.Context, _ seccheck.FieldSet, info *pb.ExecveInfo) error {
	t := kernel.TaskFromContext(ctx)
	pid := t.TGIDInRoot()
	pkg, installed := scriptOf(t, info.GetEnv())
	s.mu.Lock()
	defer s.mu.Unlock()
	o := s.origins[pid]
	o.command = watch.Clip(strings.Join(info.GetArgv(), " "))
	if pkg != "" && !o.installed {
		o.pkg, o.installed = watch.Clip(pkg), installed
	}
	s.origins[pid] = o
	return nil
}

// scriptOf names the package whose script a task is about to be, if any. npm, pnpm
// and Yarn start one in the package's folder, with a name that the package gives itself.
func scriptOf(t *kernel.Task, env []string) (pkg string, installed bool) {
	const variable, modules = "npm_package_name=", "/node_modules/"
	at := slices.IndexFunc(env, func(v string) bool { return strings.HasPrefix(v, variable) })
	if at < 0 {
		return "", false
	}
	root, cwd := t.FSContext().RootDirectory(), t.FSContext().WorkingDirectory()
	defer root.DecRef(t)
	defer cwd.DecRef(t)
	dir, _ := t.Kernel().VFS().PathnameWithDeleted(t, root, cwd)
	if i := strings.LastIndex(dir, modules); i >= 0 {
		name := dir[i+len(modules):]
		if depth := strings.Count(name, "/"); depth == 0 || (depth == 1 && name[0] == '@') {
			return name, true
		}
	}
	return env[at][len(variable):], false
}

// RawSyscall follows each open, before its caller goes on.
func (s *sink) RawSyscall(ctx context.Context, _ seccheck.FieldSet, call *pb.Syscall) error {
	if call.GetExit().GetErrorno() != 0 {
		return nil
	}
	t := kernel.TaskFromContext(ctx)
	file := t.GetFile(int32(call.GetExit().GetResult()))
	if file == nil {
		return nil
	}
	defer file.DecRef(t)
	if pid := t.TGIDInRoot(); pid != agent {
		s.opened(t, pid, file)
	} else if call.GetSysno() == unix.SYS_OPENAT && call.GetArg3()&linux.O_EXCL != 0 {
		s.created(t, hostarch.Addr(call.GetArg2()), file)
	}
	return nil
}

func identify(t *kernel.Task, file *vfs.FileDescription) (inode, bool) {
	stat, err := file.Stat(t, vfs.StatOptions{Mask: linux.STATX_INO})
	return inode{[2]uint32{stat.DevMajor, stat.DevMinor}, stat.Ino}, err == nil
}

func (s *sink) created(t *kernel.Task, name hostarch.Addr, file *vfs.FileDescription) {
	path, _ := t.CopyInString(name, linux.PATH_MAX)
	index := slices.Index(s.paths, any(path))
	if index < 0 {
		return
	}
	if id, ok := identify(t, file); ok {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.files[id], s.systems = index, append(s.systems, file.Mount().Filesystem())
		s.write(watch.Event{File: index, Created: true})
	}
}

func (s *sink) opened(t *kernel.Task, pid kernel.ThreadID, file *vfs.FileDescription) {
	s.mu.RLock()
	near := slices.Contains(s.systems, file.Mount().Filesystem())
	s.mu.RUnlock()
	if !near {
		return
	}
	id, _ := identify(t, file)
	s.mu.RLock()
	index, watched := s.files[id]
	s.mu.RUnlock()
	if !watched {
		return
	}
	stat, err := file.Stat(t, vfs.StatOptions{Mask: linux.STATX_SIZE})
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil && stat.Size == 0 {
		delete(s.files, id) // A test is putting a file of its own in the decoy's place.
	} else if file.IsReadable() {
		o := s.origins[pid]
		s.write(watch.Event{File: index, PID: int32(pid), Process: o.command, Package: o.pkg})
	}
}

// write needs mu.
func (s *sink) write(e watch.Event) {
	if s.logged[e] {
		return
	}
	line, _ := json.Marshal(e)
	line = append(line, '\n')
	if s.end+int64(len(line)) <= watch.Size {
		if n, _ := unix.Pwrite(s.log.FD(), line, s.end); n == len(line) {
			s.end, s.logged[e] = s.end+int64(n), true
			return
		}
	}
	s.dropped++
	_, _ = unix.Pwrite(s.log.FD(), binary.LittleEndian.AppendUint64(nil, uint64(s.dropped)), 0)
}
