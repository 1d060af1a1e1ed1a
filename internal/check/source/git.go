package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// A setting is one line of git config. It is passed in the environment, so it reaches no file and no argument.
type setting struct{ key, value string }

// hardening wins over the user's config in every git process.
var hardening = []setting{
	{"core.hooksPath", os.DevNull},
	{"core.fsmonitor", "false"},
	{"core.bigFileThreshold", "16m"}, // larger files are streamed, not loaded
	{"gc.auto", "0"},
	{"maintenance.auto", "false"},
}

// dropped matches the variables that aim git at another repository, make it log what it sends, or hold a secret.
var dropped = regexp.MustCompile(`^(?:GIT_(?:DIR|WORK_TREE|IMPLICIT_WORK_TREE|COMMON_DIR|INDEX_FILE|OBJECT_DIRECTORY|` +
	`ALTERNATE_OBJECT_DIRECTORIES|QUARANTINE_PATH|NAMESPACE|PREFIX|GRAFT_FILE|SHALLOW_FILE|REPLACE_REF_BASE|CONFIG|` +
	`CONFIG_PARAMETERS|TRACE\w*|CURL_VERBOSE)|CORDON_\w+|GITHUB_TOKEN)=`)

// unsealed matches the variables that a sealed git keeps: how to run, and how to get through the network.
var unsealed = regexp.MustCompile(`^(?:PATH|TMPDIR|LD_LIBRARY_PATH|GIT_EXEC_PATH|GIT_SSL_CA(?:INFO|PATH)|SSL_CERT_(?:FILE|DIR)|` +
	`CURL_CA_BUNDLE|(?i:(?:https?|all|no)_proxy))=`)

// git is one way to run the git program: where, and with what on top of the user's config.
type git struct {
	where   []string // the options that choose the repository
	config  []setting
	env     []string // a login replaces these
	always  []string // more variables, which it keeps
	sealed  bool     // from the user's config, home folder and variables, and so from every credential and driver
	secrets []string // removed from whatever git prints on failure
}

func (g git) with(config ...setting) git {
	g.config = slices.Concat(g.config, config)
	return g
}

func (g git) environ() []string {
	env := slices.DeleteFunc(os.Environ(), dropped.MatchString)
	n, _ := strconv.Atoi(os.Getenv("GIT_CONFIG_COUNT"))
	n = max(n, 0)
	if g.sealed {
		env = slices.DeleteFunc(env, func(v string) bool { return !unsealed.MatchString(v) })
		env, n = append(env, "HOME="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1"), 0
	}
	env = append(env,
		"LC_ALL=C", "GIT_ALLOW_PROTOCOL="+strings.Join(protocols, ":"),
		"GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "SSH_ASKPASS_REQUIRE=never", "GCM_INTERACTIVE=never",
		"GIT_OPTIONAL_LOCKS=0", "GIT_NO_REPLACE_OBJECTS=1", "GIT_NO_LAZY_FETCH=1")
	for _, s := range slices.Concat(hardening, g.config) {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", n, s.key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", n, s.value))
		n++
	}
	return append(slices.Concat(env, g.env, g.always), "GIT_CONFIG_COUNT="+strconv.Itoa(n))
}

// stream runs git and hands its output to read. An error from read ends git at once, and is returned,
// unless it is only the echo of git's own failure.
func (g git) stream(ctx context.Context, stdin io.Reader, read func(io.Reader) error, args ...string) error {
	// The kernel sends the parent-death signal when the starting thread ends, so keep that thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	running, stop := context.WithCancel(ctx)
	defer stop()
	var stderr tail
	cmd := exec.CommandContext(running, "git", slices.Concat(g.where, args)...)
	cmd.Env, cmd.Stdin, cmd.Stderr = g.environ(), stdin, &stderr
	cmd.WaitDelay = time.Second // a credential cache or an ssh master may keep stderr open
	tieToParent(cmd)
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("starting git: %w; install git 2.31 or later", err)
	}
	var readErr error
	if err == nil {
		if args[0] == "fetch" || args[0] == "ls-remote" {
			defer guard(cmd.Process.Pid)()
		}
		readErr = read(stdout)
		if readErr != nil && !cutShort(readErr) {
			stop()
		}
		_, _ = io.Copy(io.Discard, stdout)
		err = cmd.Wait()
	}
	exit, failed := errors.AsType[*exec.ExitError](err)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case running.Err() != nil, err == nil, errors.Is(err, exec.ErrWaitDelay):
		return readErr
	case failed:
		return &gitError{command: args[0], code: exit.ExitCode(), stderr: string(stderr), secrets: g.secrets}
	}
	return fmt.Errorf("running git %s: %w", args[0], err)
}

// errCutShort is how a reader says that git's output ended early, in which case git's exit tells why.
var errCutShort = errors.New("git's output ended early")

func cutShort(err error) bool { return errors.Is(err, errCutShort) }

// output runs git and returns what it printed, without the last newline.
func (g git) output(ctx context.Context, stdin string, args ...string) (string, error) {
	const limit = 256 << 20
	var out strings.Builder
	err := g.stream(ctx, strings.NewReader(stdin), func(r io.Reader) error {
		if n, err := io.Copy(&out, io.LimitReader(r, limit)); n < limit {
			return err
		}
		return fmt.Errorf("git %s printed more than %s", args[0], size(limit))
	}, args...)
	return strings.TrimSuffix(out.String(), "\n"), err
}

// commits returns the ID of the commit that each revision names, or "" where it names none.
// Revisions go by standard input, so none can be read as an option.
func (g git) commits(ctx context.Context, revs ...string) ([]string, error) {
	var in strings.Builder
	for _, rev := range revs {
		// A tag needs the suffix, while ":/text" would take it as more text.
		fmt.Fprintf(&in, "%s\n%[1]s^{commit}\n", rev)
	}
	out, err := g.output(ctx, in.String(), "cat-file", "--batch-check=%(objectname) %(objecttype)")
	if err != nil {
		return nil, err
	}
	ids := make([]string, len(revs))
	for i, line := range strings.SplitN(out, "\n", 2*len(revs)) {
		if id, ok := strings.CutSuffix(line, " commit"); ok && ids[i/2] == "" {
			ids[i/2] = id
		}
	}
	return ids, nil
}

// A gitError is a git process that ran and failed.
type gitError struct {
	command, stderr string
	code            int
	secrets         []string
}

var userinfo = regexp.MustCompile(`://[^/\s]*@`)

// Error gives git's words on one line. The server wrote some of them, so they are cleaned and bounded.
func (e *gitError) Error() string {
	text := userinfo.ReplaceAllString(e.stderr, "://")
	for _, secret := range e.secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	text = strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
	if text == "" {
		return fmt.Sprintf("git %s exited with %d", e.command, e.code)
	}
	return fmt.Sprintf("git %s: %s", e.command, strings.ToValidUTF8(text[max(0, len(text)-600):], ""))
}

// said reports whether err is a failure of git's with one of the phrases in it.
func said(err error, phrases ...string) bool {
	e, ok := errors.AsType[*gitError](err)
	return ok && slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(e.stderr, p) })
}

// exited reports whether err is git's exit with that code.
func exited(err error, code int) bool {
	e, ok := errors.AsType[*gitError](err)
	return ok && e.code == code
}

// tail keeps the last lines written to it. It drops whole lines, since half a secret would not be recognised.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	const keep = 16 << 10
	*t = append(*t, p...)
	if len(*t) > keep {
		_, *t, _ = bytes.Cut((*t)[len(*t)-keep:], []byte("\n"))
	}
	return len(p), nil
}
