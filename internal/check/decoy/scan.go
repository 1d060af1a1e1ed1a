package decoy

import (
	"encoding/base32"
	"encoding/base64"
	"encoding/hex"
	"sync/atomic"
)

// window is the last 20 letters and digits of a text, at 6 bits each, whatever their
// case and whatever stood between them. So a value is known again when it is
// wrapped, quoted, cut short, or folded into the labels of a host name.
type window struct{ high, low uint64 }

// symbols numbers the letters and digits from 1.
var symbols = func() (table [256]uint8) {
	for i, c := range []byte(alphanumeric) {
		table[c] = uint8(i%26 + 1)
		if i >= 52 {
			table[c] += 26
		}
	}
	return table
}()

// push reports whether c is a letter or digit, and the window full.
func (w *window) push(c byte) bool {
	const mask = 1<<60 - 1
	if symbols[c] == 0 {
		return false
	}
	w.high, w.low = (w.high<<6|w.low>>54)&mask, (w.low<<6|uint64(symbols[c]))&mask
	return w.high>>54 != 0
}

const filterBits = 20

func (w window) slot() (word int, bit uint64) {
	hash := w.low * 0x9e3779b97f4a7c15 >> (64 - filterBits)
	return int(hash / 64), 1 << (hash % 64)
}

// index has the file of every window of every secret, in each encoding.
type index struct {
	files map[window]uint8
	// filter spares most of a text the look-up.
	filter [1 << filterBits / 64]uint64
}

func newIndex(files []File) *index {
	x := &index{files: make(map[window]uint8, 1<<15)}
	for i, f := range files {
		for _, form := range encodings([]byte(f.secret)) {
			var w window
			for _, c := range []byte(form) {
				if w.push(c) {
					word, bit := w.slot()
					x.files[w], x.filter[word] = uint8(i), x.filter[word]|bit
				}
			}
		}
	}
	return x
}

// encodings covers each place in a group of bytes at which a secret may start.
func encodings(secret []byte) []string {
	forms := []string{string(secret), hex.EncodeToString(secret)}
	for skip := range 5 {
		forms = append(forms, base32.StdEncoding.EncodeToString(secret[skip:]))
		if skip < 3 {
			forms = append(forms, base64.StdEncoding.EncodeToString(secret[skip:]))
		}
	}
	return forms
}

// Sightings notes which files' values have been seen. It is safe for concurrent use.
type Sightings struct{ files atomic.Uint32 }

// Drain returns the files seen since the last call, as indexes into Set.Files.
func (s *Sightings) Drain() (files []int) {
	for i, bits := 0, s.files.Swap(0); bits != 0; i, bits = i+1, bits>>1 {
		if bits&1 != 0 {
			files = append(files, i)
		}
	}
	return files
}

// Scanner looks for the values in one stream, in constant memory.
type Scanner struct {
	index *index
	seen  *Sightings
	last  window
}

// Scanner returns a scanner that notes what it finds in seen.
func (s *Set) Scanner(seen *Sightings) *Scanner { return &Scanner{index: s.index(), seen: seen} }

// Scan takes the next part of the stream.
func (s *Scanner) Scan(text []byte) {
	w := s.last
	for _, c := range text {
		if !w.push(c) {
			continue
		}
		if word, bit := w.slot(); s.index.filter[word]&bit != 0 {
			if file, found := s.index.files[w]; found {
				s.seen.files.Or(1 << file)
			}
		}
	}
	s.last = w
}

// In returns the files whose values a text holds, as indexes into Files.
func (s *Set) In(text string) []int {
	var seen Sightings
	s.Scanner(&seen).Scan([]byte(text))
	return seen.Drain()
}
