package python

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/mirror"
	"cordon/internal/ecosystem/toolchain"
	"cordon/internal/plain"
)

// host is where uv or pip on this machine gets packages.
type host struct {
	// extra indexes are asked first, as uv asks them.
	extra []mirror.Server
	main  mirror.Server
	// stock says that main is the installers' own default, and so public.
	stock bool
}

// configured returns the addresses in the user's settings. uv's win over pip's, and variables over files.
func configured() (main string, extra []string) {
	home, _ := os.UserHomeDir()
	config := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config"))
	take := func(address, more string) {
		main, extra = cmp.Or(strings.TrimSpace(address), main), plain.Union(strings.Fields(more), extra)
	}
	for _, file := range []string{"/etc/xdg/pip/pip.conf", "/etc/pip.conf", filepath.Join(home, ".pip/pip.conf"), filepath.Join(config, "pip/pip.conf"), os.Getenv("PIP_CONFIG_FILE")} {
		text, _ := os.ReadFile(file)
		settings, _ := parseINI(plain.Decode(text)) // pip itself would refuse to run.
		for _, name := range []string{"global", "install"} {
			if os.Getenv("PIP_CONFIG_FILE") != os.DevNull {
				take(cmp.Or(settings[name]["index-url"], settings[name]["index_url"]), cmp.Or(settings[name]["extra-index-url"], settings[name]["extra_index_url"]))
			}
		}
	}
	take(os.Getenv("PIP_INDEX_URL"), os.Getenv("PIP_EXTRA_INDEX_URL"))
	for _, file := range []string{"/etc/uv/uv.toml", cmp.Or(os.Getenv("UV_CONFIG_FILE"), filepath.Join(config, "uv/uv.toml"))} {
		var settings map[string]any
		text, _ := os.ReadFile(file)
		_ = ecosystem.ParseTOML(plain.Decode(text), &settings)
		take(table[string](settings, "index-url"), strings.Join(texts(settings["extra-index-url"]), " "))
		for _, index := range table[[]map[string]any](settings, "index") {
			if address := table[string](index, "url"); index["default"] == true {
				take(address, "")
			} else {
				take("", address)
			}
		}
	}
	take(cmp.Or(os.Getenv("UV_DEFAULT_INDEX"), os.Getenv("UV_INDEX_URL")), os.Getenv("UV_INDEX")+" "+os.Getenv("UV_EXTRA_INDEX_URL"))
	return main, extra
}

var (
	// stockIndex matches the default in uv's help, and in pip's.
	stockIndex = regexp.MustCompile(`(?:by\s+default:\s+<|\(default\s+)(https://[\w.-]+/simple)`)
	// indexName matches the name that uv lets an address start with.
	indexName = regexp.MustCompile(`^[\w.-]+=`)
)

// stock asks the installers on this machine for their default index. uv is the one that cordon uses, and may be empty.
func stock(uv string) string {
	commands := [][]string{{uv, "pip", "install", "--help"}}
	for _, program := range toolchain.OnPath("uv") {
		commands = append(commands, []string{program, "pip", "install", "--help"})
	}
	for _, program := range toolchain.OnPath("python3") {
		commands = append(commands, []string{program, "-I", "-m", "pip", "install", "--isolated", "--help"})
	}
	for _, command := range commands {
		if match := stockIndex.FindStringSubmatch(toolchain.Ask(command[0], command[1:]...)); match != nil {
			return match[1]
		}
	}
	return ""
}

func askHost(uv string, more ...string) (h host, err error) {
	main, extra := configured()
	h.stock = main == ""
	if h.stock {
		main = stock(uv)
	}
	if main == "" {
		return h, errors.New("this machine has neither uv nor pip, so cordon knows no package index; install one, or set UV_DEFAULT_INDEX")
	}
	for _, address := range slices.Concat([]string{main}, more, extra) {
		server, ok := mirror.NewServer(indexName.ReplaceAllString(address, ""), "", true)
		switch {
		case !ok:
			return h, errors.New("a package index in this machine's settings for uv or pip is not an http or https address")
		case h.main.URL == nil:
			h.main = server
		case server.URL.JoinPath("/").String() != h.main.URL.JoinPath("/").String():
			h.extra = append(h.extra, server)
		}
	}
	return h, nil
}

// hostRegistry returns the main index, and the address of a file on it.
func hostRegistry(ctx context.Context, m *mirror.Mirror) ([]string, error) {
	h, err := askHost("")
	if err != nil {
		return nil, err
	}
	addresses := []string{h.main.URL.String()}
	// An index that does not answer now may later.
	if files, _ := newIndex(m, nil).page(ctx, h.main, "pip", false); len(files) > 0 {
		addresses = append(addresses, files[0].address.String())
	}
	return addresses, nil
}
