#!/bin/sh
# install.sh install|uninstall PREFIX: copies what `make build` made, or removes it.
# All the programs share a private folder, and bin gets a relative link, so the
# tree works wherever it is moved.
set -eu
umask 022

root=$(cd "$(dirname "$0")/.." && pwd)
prefix=$2
private=$prefix/libexec/cordon
programs="cordon cordon-fleet cordon-guest cordon-jail cordon-runsc gvisor-bin/gvisor_sentry"
completions="bash:bash-completion/completions/cordon zsh:${ZSH_FOLDER:-zsh/site-functions}/_cordon fish:fish/vendor_completions.d/cordon.fish"

if [ "$1" = uninstall ]; then
	for pair in $completions; do
		rm -f "$prefix/share/${pair#*:}"
	done
	rm -rf "$prefix/bin/cordon" "$private" "$prefix/share/doc/cordon"
	rm -f "$prefix/share/cordon/cordon.service" "$prefix/share/cordon/cordon-worker.service"
	exit
fi

mkdir -p "$private/gvisor-bin" "$prefix/bin" "$prefix/share/doc/cordon"
for program in $programs; do
	install -m 755 "$root/bin/$program" "$private/$program"
done
# Where bin is itself a link, ".." is not the prefix.
ln -sfn "$(realpath --relative-to="$prefix/bin" "$private/cordon")" "$prefix/bin/cordon"
for pair in $completions; do
	mkdir -p "$(dirname "$prefix/share/${pair#*:}")"
	"$root/bin/cordon" completion "${pair%%:*}" >"$prefix/share/${pair#*:}"
done
# An earlier release's pages would otherwise stay among this one's.
rm -rf "$prefix/share/doc/cordon/docs"
(cd "$root" && find ./*.md LICENSE docs -type f) | while read -r file; do
	install -D -m 644 "$root/$file" "$prefix/share/doc/cordon/$file"
done
install -D -m 644 -t "$prefix/share/cordon" "$root"/packaging/*.service
