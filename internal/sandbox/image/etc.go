package image

import (
	"encoding/pem"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/sandbox/wire"
)

// addEtc writes the guest's own /etc. The host's is full of secrets. The guest
// trusts the given certificates besides the host's.
func (img *Image) addEtc(certificates string) {
	img.add("/etc/passwd", 0o644, "root:x:0:0::/root:/bin/sh\nuser:x:1000:1000::/home/user:/bin/sh\nnobody:x:65534:65534::/nonexistent:/bin/false\n")
	img.add("/etc/group", 0o644, "root:x:0:\nuser:x:1000:\nnogroup:x:65534:\n")
	img.add("/etc/hostname", 0o644, wire.Hostname+"\n")
	img.add("/etc/hosts", 0o644, "127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n127.0.1.1\t"+wire.Hostname+"\n")
	img.add("/etc/host.conf", 0o644, "multi on\n") // Or localhost would have only one of its addresses.
	img.add("/etc/resolv.conf", 0o644, "nameserver "+wire.GatewayIPv4.String()+"\n")
	img.add("/etc/nsswitch.conf", 0o644, "passwd: files\ngroup: files\nhosts: files dns\n")
	img.add("/etc/os-release", fs.ModeSymlink, "../usr/lib/os-release")
	img.add(CABundle, 0o644, hostCertificates()+certificates)
	img.show("/etc/alternatives", "/etc/alternatives")
	img.add("/etc/localtime", fs.ModeSymlink, "/usr/share/zoneinfo/Etc/UTC")
	img.add("/etc/timezone", 0o644, "Etc/UTC\n")
	img.add("/etc/machine-id", 0o644, strings.Repeat("c0", 16)+"\n")
	img.add("/etc/mtab", fs.ModeSymlink, "/proc/self/mounts")
	img.add("/etc/ssl/openssl.cnf", 0o644, opensslConfig)
	img.add("/etc/pki/tls/openssl.cnf", fs.ModeSymlink, "/etc/ssl/openssl.cnf")
	for _, path := range []string{"/etc/ssl/cert.pem", "/etc/pki/tls/cert.pem", "/etc/pki/tls/certs/ca-bundle.crt"} {
		img.add(path, fs.ModeSymlink, CABundle)
	}
	for _, pattern := range harmless {
		paths, _ := filepath.Glob("/etc/" + pattern)
		for _, path := range paths {
			img.copyPublic(path)
		}
	}
}

// harmless are the host's files in /etc that describe what is in /usr, and have
// no place for a secret.
var harmless = []string{
	"ld.so.cache", "ld.so.conf", "ld.so.conf.d/*.conf", "protocols", "services", "mime.types", "magic", "shells",
	"debian_version", "lsb-release", "redhat-release", "alpine-release",
	"fonts/fonts.conf", "fonts/conf.d/*.conf",
	"java-*/jvm-*.cfg", "java-*/logging.properties", "java-*/security/*.policy", "java-*/security/java.security",
	"java-*/security/policy/*/*.policy", "java-*/*.properties", "java-*/security/blocked.certs", "java-*/security/public_suffix_list.dat",
	"R/Renviron", "R/ldpaths", "R/Makeconf", "ssl/certs/java/cacerts", "maven/m2.conf", "maven/logging/*.properties",
}

// copyPublic copies a file if every user of the host may read it.
func (img *Image) copyPublic(path string) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Mode()&0o004 == 0 {
		return
	}
	if data, err := os.ReadFile(path); err == nil {
		img.add(path, 0o644, string(data))
	}
}

// opensslConfig is enough to make certificates as a stock installation does. The
// host's own file may hold passwords and a token's PIN.
const opensslConfig = `[req]
default_bits = 2048
distinguished_name = req_distinguished_name
x509_extensions = v3_ca

[req_distinguished_name]
commonName = Common Name

[v3_req]
basicConstraints = CA:FALSE
keyUsage = nonRepudiation, digitalSignature, keyEncipherment

[v3_ca]
subjectKeyIdentifier = hash
authorityKeyIdentifier = keyid:always,issuer
basicConstraints = critical,CA:true
`

// hostCertificates copies certificates and nothing else, since a PEM file may
// hold a key as well.
func hostCertificates() string {
	paths := []string{CABundle, "/etc/pki/tls/certs/ca-bundle.crt", os.Getenv("SSL_CERT_FILE"), os.Getenv("NODE_EXTRA_CA_CERTS")}
	slices.Sort(paths)
	var bundle strings.Builder
	for _, path := range slices.Compact(paths) {
		data, _ := os.ReadFile(path)
		for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
			if block.Type == "CERTIFICATE" {
				_ = pem.Encode(&bundle, block)
			}
		}
	}
	return bundle.String()
}
