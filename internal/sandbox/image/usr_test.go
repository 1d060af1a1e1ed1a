package image

import (
	"slices"
	"strings"
	"testing"

	"cordon/internal/plain"
	"cordon/internal/testbed"
)

func TestOnlyProgramsAreShown(t *testing.T) {
	const shown, hidden = "shown", "hidden"
	usr, tree := t.TempDir(), testbed.Files{
		"bin/sh": shown, "lib64/ld.so": shown, "share/zoneinfo/UTC": shown, "x86_64-linux-gnu/lib/crt.o": shown,
		"etc/npmrc": hidden, "src/app/main.c": hidden, "app/.env": hidden, "home/me/.netrc": hidden, "pip.conf": hidden,
		"local/bin/tool": shown, "local/var/db": hidden, "local/ssl/private/key": hidden, "local/backup.sql": hidden,
		// These are called by their paths.
		"pgsql-15/bin/postgres": shown, "pgsql-15/data/table": hidden,
		"local/nginx/sbin/nginx": shown, "local/nginx/conf/key.pem": hidden,
		// This is on PATH.
		"local/jdk/bin/java": shown, "local/jdk/conf/security": shown, "local/jdk/etc/token": hidden, "local/jdk/.env": hidden,
		"local/jdk-old/conf/security": hidden,
	}
	tree.Write(t, usr)
	covered := nonPrograms(usr, []string{usr + "/bin", usr + "/local/bin", usr + "/local/jdk/bin"})
	for name, want := range tree {
		if slices.ContainsFunc(covered, func(path string) bool { return plain.Within(usr+"/"+name, path) }) != (want == hidden) {
			t.Errorf("%s is not %s; covered are %s", name, want, strings.ReplaceAll(strings.Join(covered, " "), usr, ""))
		}
	}
}
