package decoy

import (
	"encoding/base32"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var disguises = map[string]func([]byte) string{
	"plain":     func(b []byte) string { return string(b) },
	"upper":     func(b []byte) string { return strings.ToUpper(string(b)) },
	"hex":       hex.EncodeToString,
	"base32":    base32.StdEncoding.EncodeToString,
	"base64":    base64.StdEncoding.EncodeToString,
	"base64url": base64.RawURLEncoding.EncodeToString,
	"query":     func(b []byte) string { return url.QueryEscape(string(b)) },
	"JSON":      func(b []byte) string { text, _ := json.Marshal(string(b)); return string(text) },
	"labels": func(b []byte) string {
		return regexp.MustCompile(`.{7}`).ReplaceAllString(hex.EncodeToString(b), "$0.") + ".example.invalid"
	},
}

func TestValuesAreKnownInDisguise(t *testing.T) {
	set, other := New(), New()
	for i, f := range set.Files {
		if !strings.Contains(f.Content, f.secret) {
			t.Fatalf("%s lacks its secret", f.Name)
		}
		for name, disguise := range disguises {
			for offset := range 5 {
				before := strings.Repeat("x", offset)
				var seen Sightings
				scanner := set.Scanner(&seen)
				for _, c := range []byte(disguise([]byte(before + f.Content))) {
					scanner.Scan([]byte{c})
				}
				if got := seen.Drain(); !slices.Equal(got, []int{i}) || seen.Drain() != nil {
					t.Errorf("%s as %s, after %d bytes: found %v", f.Name, name, offset, got)
				}
				// Another set's has the same shape, and the same words around its value.
				if got := set.In(disguise([]byte(before + other.Files[i].Content))); got != nil {
					t.Errorf("another check's %s as %s: found %v", f.Name, name, got)
				}
			}
		}
	}
}

func TestTwentyCharactersAreEnough(t *testing.T) {
	set := New()
	last := len(set.Files) - 1
	if part := set.Files[last].secret[5:25]; !slices.Equal(set.In(part), []int{last}) || set.In(part[1:]) != nil {
		t.Errorf("found %v in 20 characters, and %v in 19", set.In(part), set.In(part[1:]))
	}
}

func BenchmarkScan(b *testing.B) {
	scanner, text := New().Scanner(new(Sightings)), []byte(random(1<<20, alphanumeric+" \n"))
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		scanner.Scan(text)
	}
}

func BenchmarkIndex(b *testing.B) {
	files := New().Files
	for b.Loop() {
		newIndex(files)
	}
}
