#!/bin/sh
# Runs in the sandbox that has none of the project's code: compiles and vets the
# packages listed beside this file, for the tests to find in Go's build cache.
here=${0%/*}
work=$(mktemp -d /tmp/prepare.XXXXXX) || exit
# Go touches an entry that is an hour old, which would copy it out of the layer,
# and deletes one that is five days old. These never age.
seal() {
	touch -t 209801010000 "$work/ahead"
	find "$(go env GOCACHE)" -name '*-[ad]' ! -newer "$work/ahead" -exec touch -t 209901010000 {} +
}
if [ "$1" = seal ]; then
	seal
	exit
elif [ "$1" = std ]; then
	# The module's requirements may be in a vendor folder, which is not here.
	cd "$work" && export GOWORK=off
fi

# Vet's facts depend on its flags, so only `go test` leaves the right ones. With
# no test file, it links and runs nothing. One bad import would stop it.
{
	echo 'package imports'
	xargs -r go list -mod=readonly -e -f \
		'{{if and (not .Incomplete) (ne .Name "main") (or .GoFiles .CgoFiles)}}import _ "{{.ImportPath}}"{{end}}' -- <"$here/compile"
} >"$work/imports.go"
go test -mod=readonly "$work/imports.go"
if grep -qx testing "$here/compile"; then
	go build -mod=readonly testing/internal/testdeps # Every test's main imports it.
fi

seal
