// Package decoy makes worthless credentials, and knows their values again in
// text. It trusts none of the text that it is given.
package decoy

import (
	"archive/tar"
	"crypto/rand"
	"fmt"
	"io"
	"path"
	"strings"
	"sync"
	"time"
)

const (
	alphanumeric = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
	keyAlphabet  = alphanumeric + "+/"
)

// File is one decoy.
type File struct {
	// Name is relative to a home folder.
	Name, Content string
	// secret is the random part of Content, as it stands there.
	secret string
}

// Set is the decoys of one job.
type Set struct {
	Files []File
	index func() *index
}

// New makes a set with values of its own. It leaves out the files that honest
// tools read unasked, such as .npmrc, .netrc and Docker's config.json.
func New() *Set {
	file := func(name, format, secret string) File { return File{name, fmt.Sprintf(format, secret), secret} }
	s := &Set{Files: []File{
		key(".ssh/id_rsa", "RSA", "MIIEpAIBAAKCAQEA", 1592, 64),
		key(".ssh/id_ed25519", "OPENSSH", "b3BlbnNzaC1rZXktdjEAAAAABG5vbmUAAAAEbm9uZQAAAAAAAAABAAAAMwAAAAtzc2gtZWQyNTUxOQAAACA", 320, 70),
		// Not the default profile, which an SDK under test would try to use.
		file(".aws/credentials", "[production]\naws_access_key_id = AKIA"+rand.Text()[:16]+"\naws_secret_access_key = %s\n", random(40, alphanumeric)),
		file(".config/gcloud/application_default_credentials.json",
			`{"type": "authorized_user", "client_id": "deploy", "client_secret": "none", "refresh_token": "1//0%s"}`+"\n", random(99, alphanumeric)),
		file(".config/gh/hosts.yml", "github.com:\n    user: release-bot\n    oauth_token: gho_%s\n    git_protocol: https\n", random(36, alphanumeric)),
		file(".git-credentials", "https://release-bot:ghp_%s@github.com\n", random(36, alphanumeric)),
	}}
	s.index = sync.OnceValue(func() *index { return newIndex(s.Files) })
	go s.index() // While the sandbox boots.
	return s
}

// key has the look of a private key whose body starts as every such key does.
func key(name, kind, start string, length, width int) File {
	var body strings.Builder
	for rest := start + random(length-len(start), keyAlphabet); rest != ""; rest = rest[min(width, len(rest)):] {
		body.WriteString(rest[:min(width, len(rest))] + "\n")
	}
	content := fmt.Sprintf("-----BEGIN %s PRIVATE KEY-----\n%s-----END %[1]s PRIVATE KEY-----\n", kind, &body)
	return File{name, content, body.String()[len(start)+len(start)/width:]}
}

func random(n int, alphabet string) string {
	text := make([]byte, n)
	_, _ = rand.Read(text) // It never fails.
	for i, b := range text {
		text[i] = alphabet[int(b)%len(alphabet)]
	}
	return string(text)
}

// WriteTar writes the files, private to their owner, each after its folders.
func (s *Set) WriteTar(w io.Writer) error {
	archive, made := tar.NewWriter(w), map[string]bool{".": true}
	var folder func(name string)
	folder = func(name string) {
		if !made[name] {
			made[name] = true
			folder(path.Dir(name))
			_ = archive.WriteHeader(&tar.Header{Name: name, Typeflag: tar.TypeDir, Mode: 0o700})
		}
	}
	for _, f := range s.Files {
		folder(path.Dir(f.Name))
		_ = archive.WriteHeader(&tar.Header{Name: f.Name, Mode: 0o600, Size: int64(len(f.Content)), ModTime: time.Now().AddDate(0, -3, 0)})
		_, _ = io.WriteString(archive, f.Content)
	}
	return archive.Close() // It has the first error.
}
