package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cordon/internal/check/request"
	"cordon/internal/check/settings"
)

// eachValue is a flag that hands every value to a function.
type eachValue struct {
	set func(string) error
	// many says that the flag is meant to be repeated.
	many bool
	// arg is what the help calls the value, unless the usage has a word in backquotes.
	arg string
}

func (f eachValue) Set(value string) error { return f.set(value) }
func (eachValue) String() string           { return "" }
func (f eachValue) Type() string           { return cmp.Or(f.arg, "string") }

func repeated(set func(string) error) eachValue { return eachValue{set: set, many: true} }

func parsed[T any](into *T, parse func(string) (T, error)) eachValue {
	return eachValue{set: func(text string) (err error) {
		*into, err = parse(text)
		return err
	}}
}

// variables takes NAME=VALUE, or the name of one of this process's.
func variables(into map[string]string) eachValue {
	return repeated(func(text string) error {
		name, value, given := strings.Cut(text, "=")
		if !given {
			value, given = os.LookupEnv(name)
		}
		if !given || name == "" {
			return errors.New("write NAME=VALUE, or the name of a variable that is set here")
		}
		into[name] = value
		return nil
	})
}

func wholeNumber[N int | int64](text string) (N, error) {
	if n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 32); err == nil && n > 0 {
		return N(n), nil
	}
	return 0, errors.New("write a whole number, from 1 up")
}

// filled refuses an empty value, so that a script's unset variable does not pass for a default.
func filled(into *string) eachValue {
	return parsed(into, func(text string) (string, error) {
		if text == "" {
			return "", errors.New("give it a value, or leave it out")
		}
		return text, nil
	})
}

func oneOf(into *string, choices ...string) eachValue {
	return parsed(into, func(text string) (string, error) {
		text = strings.ToLower(strings.TrimSpace(text))
		if !slices.Contains(choices, text) {
			return "", fmt.Errorf("use %s", strings.Join(choices, " or "))
		}
		return text, nil
	})
}

// limitFlag refuses a bad value as it is parsed, and so before the command has begun.
func limitFlag[T cmp.Ordered](f *pflag.FlagSet, to *T, parse func(string) (T, error), name, preset, least, usage string) {
	*to, _ = parse(preset)
	floor, _ := parse(least)
	f.Var(parsed(to, func(text string) (T, error) {
		value, err := parse(strings.TrimSpace(text))
		if err != nil || value < floor {
			return value, fmt.Errorf("give a value such as %s, and at least %s; a size or a time needs its unit", preset, least)
		}
		return value, nil
	}), name, usage+" (default "+preset+")")
}

func flagOf(option settings.Option[request.Request]) string {
	return strings.ReplaceAll(option.Name, "_", "-")
}

// addOption makes a flag of one of a request's options.
func addOption(f *pflag.FlagSet, option settings.Option[request.Request], into *request.Request) {
	given := ""
	set := func(text string) error {
		// Or one pull request's report would be taken for that of both.
		if given != "" && text != given && (option.Name == "pr" || option.Name == "head") {
			return errors.New("it is given twice, and a command takes one; `cordon triage` checks many pull requests")
		}
		given = text
		return option.Set(into, text)
	}
	value := eachValue{set: set, many: option.Many, arg: cmp.Or(option.Arg, "bool")}
	usage := strings.ToLower(option.Doc[:1]) + strings.TrimSuffix(option.Doc[1:], ".")
	if option.Preset != "" {
		usage += " (default " + option.Preset + ")"
	}
	if flag := f.VarPF(value, flagOf(option), "", usage); option.Arg == "" {
		flag.NoOptDefVal = "true"
	}
}

// flagError words a bad value, and quotes it unless it may hold a secret.
func flagError(_ *cobra.Command, err error) error {
	bad, ok := errors.AsType[*pflag.InvalidValueError](err)
	if !ok {
		return err
	}
	flag, value, cause := bad.GetFlag(), strconv.Quote(bad.GetValue()), reword(bad.GetFlag(), bad.Unwrap())
	switch {
	case errors.Is(cause, request.ErrEmpty):
		return fmt.Errorf("--%s is empty; give it a value, or leave it out", flag.Name)
	case flag.Hidden, flag.Name == "env", flag.Name == "secret", flag.Name == "build-arg", strings.Contains(value, "://"), strings.Contains(cause.Error(), value):
		return fmt.Errorf("--%s: %w", flag.Name, cause)
	}
	return fmt.Errorf("--%s %s: %w", flag.Name, value, cause)
}

// reword replaces the errors of pflag's own types, which are Go's.
func reword(flag *pflag.Flag, err error) error {
	if _, own := flag.Value.(eachValue); own {
		return err
	}
	switch kind := flag.Value.Type(); {
	case kind == "bool":
		return errors.New("write true or false")
	case kind == "duration":
		return errors.New("write a time with its unit, as in 90s or 5m")
	case strings.Contains(kind, "int"):
		return errors.New("write a whole number")
	}
	return err
}

// refusal lists flags of microsandbox's, each as NAME or NAME/LETTER, that cordon cannot honour.
type refusal struct{ flags, why string }

func refuse(f *pflag.FlagSet, refusals ...refusal) {
	for _, r := range refusals {
		for flag := range strings.FieldsSeq(r.flags) {
			name, letter, _ := strings.Cut(flag, "/")
			refused := f.VarPF(eachValue{set: func(string) error { return errors.New("not supported: " + r.why) }}, name, letter, "")
			// It is refused as soon as it is seen, with a value or without.
			refused.Hidden, refused.NoOptDefVal = true, "true"
		}
	}
}

// refusedAtCreation applies to run and create.
var refusedAtCreation = []refusal{
	{"mount-dir mount-file mount-disk", "a sandbox shares no file with the host; use --copy or `cordon cp`"},
	{"tmpfs", "a sandbox has one writable layer, which --root-disk bounds"},
	{"hostname/H", "every sandbox has the same host name"},
	{"log-level", "the engine has no log to show; see `cordon logs --source all` and `cordon doctor`"},
	{"max-cpus max-memory", "a sandbox keeps the --cpus and --memory that it starts with"},
	{"cpu-placement placement-profile thp deployment-profile", "it tunes a virtual machine, and a gVisor sandbox is none"},
	{"init init-arg init-env", "cordon's agent is the first process; start yours with `cordon run -d`"},
	{"vsock", "a sandbox shares no socket with the host; publish a port with -p"},
	{"dns-nameserver no-dns-rebind-protection", "the gateway answers look-ups itself, through the host's resolver, and always checks the address"},
	{"net-ipv4-pool net-ipv6-pool", "a sandbox's addresses are its own, and meet no network of the host's"},
	{"max-connections", "every sandbox may have 512 open connections"},
	{`net-egress-bandwidth net-egress-bandwidth-burst net-egress-ops net-egress-ops-burst
		net-ingress-bandwidth net-ingress-bandwidth-burst net-ingress-ops net-ingress-ops-burst`, "the gateway limits no rates"},
	{"tls-intercept tls-intercept-port tls-bypass tls-intercept-ca-cert tls-intercept-ca-key tls-upstream-ca-cert tls-upstream-ca-cert-for tls-no-verify-upstream-for no-block-quic", "the gateway opens TLS only to the hosts of a --secret, always verifies them, and passes only TCP"},
	{"trust-host-cas", "an image keeps its own certificates; --copy yours in, or use the image `base`, which has the host's"},
	{"on-secret-violation", "a placeholder that goes to another host always stays a placeholder; `cordon egress` lists those that were seen"},
}
