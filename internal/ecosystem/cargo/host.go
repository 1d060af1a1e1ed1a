package cargo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/mirror"
	"cordon/internal/ecosystem/toolchain"
	"cordon/internal/plain"
)

// config is Cargo's config.toml, and its credentials.toml.
type config struct {
	Source map[string]struct {
		Replacement string `toml:"replace-with"`
		Registry    string
	}
	Registries map[string]struct{ Index, Token string }
}

// hostConfig returns the user's, in which a variable wins over a file.
func hostConfig() (c config) {
	home, _ := os.UserHomeDir()
	read := func(names ...string) (file config) {
		for _, name := range names {
			text, _ := os.ReadFile(filepath.Join(cmp.Or(os.Getenv("CARGO_HOME"), filepath.Join(home, ".cargo")), name))
			_ = ecosystem.ParseTOML(plain.Decode(text), &file) // Cargo itself would refuse to run.
		}
		return file
	}
	c = read("config.toml", "config")
	c.Registries = plain.Merge(c.Registries)
	for name, secret := range read("credentials.toml", "credentials").Registries {
		entry := c.Registries[name]
		entry.Token = secret.Token
		c.Registries[name] = entry
	}
	return c
}

// registry returns the index and the token of a named one. Either may be empty.
func (c config) registry(name string) (index, token string) {
	variable := "CARGO_REGISTRIES_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
	return cmp.Or(os.Getenv(variable+"_INDEX"), c.Registries[name].Index), cmp.Or(os.Getenv(variable+"_TOKEN"), c.Registries[name].Token)
}

// replacement returns what stands for the default registry, if anything does.
func (c config) replacement() (index, token string, replaced bool) {
	name := "crates-io"
	for range len(c.Source) {
		name = cmp.Or(c.Source[name].Replacement, name)
	}
	index, token = c.registry(name)
	return cmp.Or(c.Source[name].Registry, index), token, name != "crates-io"
}

var builtIn = regexp.MustCompile(`sparse\+https://[a-z.]+\.io/`)

// stockIndex reads the default registry's address from the cargo of a toolchain, which has no command that prints it.
func stockIndex(prefix string) string {
	if prefix == "" {
		for installation := range rust.Installed {
			prefix = installation.Prefix
			break
		}
	}
	program, _ := os.ReadFile(filepath.Join(prefix, "bin/cargo"))
	for _, other := range toolchain.OnPath("cargo") {
		if program == nil {
			program, _ = os.ReadFile(other)
		}
	}
	return string(builtIn.Find(program))
}

func server(index, token string) (mirror.Server, error) {
	address, sparse := strings.CutPrefix(index, "sparse+")
	s, ok := mirror.NewServer(address, token, false)
	if !ok || !sparse {
		return s, errors.New("the registry in this machine's settings for Cargo is not a sparse one, which is the only kind that cordon reads")
	}
	return s, nil
}

// mainServer is the default registry, or what the user has put in its place.
func (c config) mainServer(prefix string) (mirror.Server, error) {
	index, token, replaced := c.replacement()
	if !replaced {
		index = stockIndex(prefix)
	}
	if index == "" && !replaced {
		return mirror.Server{}, errors.New("this machine has no cargo to say where crates come from")
	}
	return server(index, token)
}

func hostRegistry(ctx context.Context, m *mirror.Mirror) ([]string, error) {
	main, err := hostConfig().mainServer("")
	if err != nil {
		return nil, err
	}
	addresses := []string{main.URL.String()}
	// A registry that does not answer now may later.
	if template, err := downloadTemplate(ctx, m, main, ""); err == nil {
		addresses = append(addresses, crateAddress(template, mirror.Download{Name: "a", Version: "1"}, ""))
	}
	return addresses, nil
}

// registryFiles is empty for the default registry, which Cargo refuses to replace with itself.
func registryFiles(address string) map[string]string {
	if _, _, replaced := hostConfig().replacement(); !replaced {
		return nil
	}
	return map[string]string{".cargo/config.toml": fmt.Sprintf("[source.crates-io]\nreplace-with = \"host\"\n[source.host]\nregistry = %q\n", "sparse+"+strings.TrimSuffix(address, "/")+"/")}
}
