package cargo

import "cordon/internal/ecosystem"

const onBuild = "when the project is built, or opened in an editor"

var triggers = []ecosystem.Trigger{
	{Files: "build.rs", When: onBuild, Added: true, Lines: `\b(?:Command::new|TcpStream|UdpSocket|reqwest|ureq)\b`},
	{Files: "cargo.toml", When: onBuild, Format: ecosystem.TOML, Keys: "package.build lib.proc-macro lib.proc_macro", Except: `^false$`},
	{
		Files: ".cargo/config .cargo/config.toml", When: onBuild, Format: ecosystem.TOML,
		Keys: "build.rustc* build.rustdoc target.*.runner target.*.linker registry.credential-provider registries.*.credential-provider env.ld_preload env.path include",
	},
	{Files: "rust-toolchain.toml", When: onBuild, Format: ecosystem.TOML, Keys: "toolchain.path"},
}
