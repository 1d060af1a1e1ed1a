package cargo

import (
	"context"
	"path"
	"path/filepath"
	"strings"

	"cordon/internal/ecosystem"
	"cordon/internal/ecosystem/toolchain"
)

var rust = &ecosystem.Toolchain{Name: "rust", Conda: "rust", Installed: toolchain.Installations(
	func() []string {
		for _, program := range toolchain.OnPath("rustc") {
			return []string{toolchain.Ask(program, "--print", "sysroot")}
		}
		return nil
	},
	append(toolchain.Managed("rust"), "~/.rustup/toolchains/*", "$RUSTUP_HOME/toolchains/*"),
	func(prefix string) ecosystem.Installation {
		// As in "rustc 1.80.0-nightly (…)".
		_, version, _ := strings.Cut(toolchain.Ask(filepath.Join(prefix, "bin/rustc"), "--version"), " ")
		version, _, _ = strings.Cut(version, " ")
		return ecosystem.Installation{
			Version: version, Objects: []string{"bin/rustc", "bin/cargo"},
			Parts: []string{"bin/cargo", "bin/cargo-clippy", "bin/cargo-fmt", "bin/clippy-driver", "bin/rustc", "bin/rustdoc", "bin/rustfmt", "lib/rustlib", "lib/librustc*", "lib/libLLVM*", "lib/libstd-*"},
		}
	},
)}

var rustPins = toolchain.Pins{Tools: []string{"rust"}}

func isStable(version string) bool { return !strings.Contains(version, "-") }

// need goes by rustup's file, and otherwise by the oldest Rust that the manifest allows.
func (w *workspace) need(ctx context.Context, recipe *ecosystem.Recipe) ecosystem.Need {
	channel, from, err := w.channel(ctx)
	if channel == "" && err == nil {
		channel, from, err = rustPins.Read(ctx, w.Project)
	}
	if err != nil {
		recipe.Warn("The version of Rust was not read: %v.", err)
	}
	if kind, _, _ := strings.Cut(channel, "-"); kind == "nightly" || kind == "beta" {
		return ecosystem.Need{Toolchain: rust, Wanted: channel, From: from, Fits: []func(string) bool{func(version string) bool { return strings.Contains(version, kind) }}}
	} else if toolchain.Number(channel) != "" {
		return toolchain.Pinned(rust, channel, from, 2)
	}
	least, _ := w.manifests[w.Dir].Package.Rust.(string)
	if shared := w.manifests[w.root].Workspace; least == "" && shared != nil {
		least = shared.Package.Rust
	}
	need := ecosystem.Need{Toolchain: rust, Fits: []func(string) bool{func(version string) bool { return isStable(version) && toolchain.Compare(version, least) >= 0 }}}
	if least != "" {
		need.Wanted, need.From = least+" or later", path.Join(w.Dir, "Cargo.toml")
	}
	return need
}

// channel reads the nearest of rustup's files, of which the older kind may hold a name alone.
func (w *workspace) channel(ctx context.Context) (channel, from string, err error) {
	for dir := range ecosystem.Upward(w.Dir) {
		for _, name := range []string{"rust-toolchain", "rust-toolchain.toml"} {
			from = path.Join(dir, name)
			found, err := ecosystem.Read(ctx, w.Head, from, maxManifest, func(text []byte) error {
				var file struct{ Toolchain struct{ Channel string } }
				channel = strings.TrimSpace(string(text))
				if !strings.ContainsAny(channel, "[=") {
					return nil
				}
				err := ecosystem.ParseTOML(text, &file)
				channel = file.Toolchain.Channel
				return err
			})
			if found || err != nil {
				return strings.ToLower(channel), from, err
			}
		}
	}
	return "", "", nil
}
