package oci

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/docker/cli/cli/config"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
)

// logins asks Docker's files and then Podman's. The library's own keychain reads
// Podman's only if Docker has none at all.
var logins = authn.NewMultiKeychain(authn.DefaultKeychain, podman{})

type podman struct{}

func podmanFiles() []string {
	if named := os.Getenv("REGISTRY_AUTH_FILE"); named != "" {
		return []string{named}
	}
	files := []string{fmt.Sprintf("/run/containers/%d/auth.json", os.Getuid())}
	if dir := os.Getenv("XDG_RUNTIME_DIR"); dir != "" {
		files[0] = filepath.Join(dir, "containers/auth.json")
	}
	if dir, err := os.UserConfigDir(); err == nil {
		files = append(files, filepath.Join(dir, "containers/auth.json"))
	}
	return files
}

// Resolve implements authn.Keychain. Podman files a login under the repository,
// any namespace above it, or the registry.
func (podman) Resolve(target authn.Resource) (authn.Authenticator, error) {
	repo := target.String()
	if rest, ok := strings.CutPrefix(repo, name.DefaultRegistry+"/"); ok {
		repo = "docker.io/" + rest
	}
	for _, file := range podmanFiles() {
		text, err := os.ReadFile(file)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
			continue
		}
		saved, parseErr := config.LoadFromReader(bytes.NewReader(text))
		if err := cmp.Or(err, parseErr); err != nil {
			return nil, fmt.Errorf("reading the logins in %s: %w", file, err)
		}
		for key := repo; key != "." && key != "/"; key = path.Dir(key) {
			login := saved.AuthConfigs[key]
			if saved.CredentialHelpers[key] != "" {
				login, err = saved.GetAuthConfig(key)
				if err != nil {
					return nil, fmt.Errorf("asking the credential helper that %s names: %w", file, err)
				}
			}
			if login.Password != "" || login.IdentityToken != "" {
				return authn.FromConfig(authn.AuthConfig{Username: login.Username, Password: login.Password, IdentityToken: login.IdentityToken}), nil
			}
		}
	}
	return authn.Anonymous, nil
}
