package plain

import (
	"errors"
	"flag"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	// Defaults, which the command line can override.
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "1000"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

var command = regexp.MustCompile(`(?m)^[\s\p{Z}]*::|##\w*\[|section_(start|end):`)

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// assertInert reads text as a terminal and a runner would.
func assertInert(t failer, text string) {
	t.Helper()
	if !utf8.ValidString(text) {
		t.Fatalf("%+q is not UTF-8", text)
	}
	for _, r := range text {
		if r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			t.Fatalf("%U survives in %+q", r, text)
		}
	}
	seen := strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Cf, unicode.Mn) {
			return -1
		}
		return r
	}, text)
	if found := command.FindString(seen); found != "" {
		t.Fatalf("the command %q survives in %+q", found, text)
	}
}

func written(chunks ...string) string {
	var out strings.Builder
	w := NewWriter(&out)
	for _, chunk := range chunks {
		_, _ = io.WriteString(w, chunk)
	}
	_ = w.Flush()
	return out.String()
}

func checkAll(t failer, s string, chunk, limit int) {
	t.Helper()
	text, line := Text(s), Line(s, limit)
	var chunks []string
	for part := range slices.Chunk([]byte(s), chunk) {
		chunks = append(chunks, string(part))
	}
	stream := written(chunks...)
	for _, out := range []string{text, line, stream} {
		assertInert(t, out)
		if again := Text(out); again != out {
			t.Fatalf("Text(%+q) = %+q, want no change", out, again)
		}
	}
	if utf8.RuneCountInString(line) > limit || strings.ContainsAny(line, "\n\t") || Line(line, limit) != line {
		t.Fatalf("Line(%+q, %d) = %+q", s, limit, line)
	}
	if len(s) <= maxLine && strings.TrimRight(stream, "\n") != strings.TrimRight(text, "\n") {
		t.Fatalf("%+q in chunks of %d gives %+q, and whole %+q", s, chunk, stream, text)
	}
}

func TestText(t *testing.T) {
	for in, want := range map[string]string{
		"\x1b[31mred\x1b[0m":                "red",
		"\x1b]0;title\aafter":               "after",
		"\x1b]52;c;no end\nnext":            "\nnext",
		"a\r\nb\rc":                         "a\nb\nc",
		"a\x00\b\x7f\u009b\xffz":            "a\uFFFD\uFFFD\uFFFD\uFFFD\uFFFDz",
		"a\u202eb\u2066c\u2028d":            "a\uFFFDb\uFFFDc\uFFFDd",
		"::error::x":                        ": :error::x",
		"ok\r \t::add-mask::x":              "ok\n \t: :add-mask::x",
		":\x1b[0m:error::x":                 ": :error::x",
		"\u200b:\u00ad:error::x":            "\u200b: \u00ad:error::x",
		"a ##[error]x":                      "a # #[error]x",
		"###vso[task.complete]":             "## #vso[task.complete]",
		"##teamcity[buildStatus text='x']":  "# #teamcity[buildStatus text='x']",
		"\x1b[0Ksection_start:1:a\r\x1b[0K": "section_start :1:a\n",
	} {
		if got := Text(in); got != want {
			t.Errorf("Text(%+q) = %+q, want %+q", in, got, want)
		}
	}
}

func TestOrdinaryTextIsUnchanged(t *testing.T) {
	for _, s := range []string{
		"", "  ✓ adds\t(3 ms)\n\n", "std::vector<int> at [::1]:80", "## Heading [link](x)", "# [x]", "section_start = 1",
		"Größe", "e\u0301", "日本語のテスト", "Привет", "مرحبا بالعالم", "שלום", "می\u200cخواهم", "हिन्दी", "👩\u200d💻 ❤\ufe0f",
	} {
		if got := Text(s); got != s {
			t.Errorf("Text(%+q) = %+q", s, got)
		}
		if got := Text("\x1b[1m" + s); got != s {
			t.Errorf("after a colour code, %+q became %+q", s, got)
		}
	}
}

func TestLine(t *testing.T) {
	for _, c := range []struct {
		in    string
		limit int
		want  string
	}{
		{" a \n\t b ", 10, "a b"},
		{"abcde", 5, "abcde"},
		{"abcdef", 5, "abcd…"},
		{"日本語です", 3, "日本…"},
		{"a" + strings.Repeat("\u0301", 1000), 3, "a\u0301…"},
		{"\n\n::error::x", 20, ": :error::x"},
		{"a", 0, ""},
	} {
		if got := Line(c.in, c.limit); got != c.want {
			t.Errorf("Line(%.20q, %d) = %.20q, want %q", c.in, c.limit, got, c.want)
		}
	}
}

var pieces = []string{
	":", "::", "#", "##", "[", "]", "vso", "teamcity", "error", "section_", "start", "section_end:", "1", " ", "\t", "\n", "\r",
	"\x1b", "\x1b[", "\x1b[0m", "\x1b]", "\x1bP", "\\", "\a", "\x00", "\x7f", "\x9b", "\xe2", "\x80", "\xae",
	"\u0085", "\u009c", "\u00a0", "\u200b", "\u202e", "\u2028", "\ufeff", "\u0301", "é", "✜",
}

func TestNothingSurvives(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 40).Draw(t, "pieces"), "")
		checkAll(t, s, rapid.IntRange(1, 9).Draw(t, "chunk"), rapid.IntRange(0, 60).Draw(t, "limit"))
	})
}

func TestWriterBreaksAnEndlessLineBetweenCharacters(t *testing.T) {
	long := strings.Repeat("語", maxLine/2)
	var out strings.Builder
	w := NewWriter(&out)
	if _, err := io.WriteString(w, long[:maxLine+1]); err != nil || out.Len() == 0 {
		t.Fatalf("%d bytes passed on, error %v; want the line broken", out.Len(), err)
	}
	if got := strings.ReplaceAll(written(long[:maxLine+1], long[maxLine+1:]), "\n", ""); got != long {
		t.Errorf("the text changed; it has %d replacement characters", strings.Count(got, "\uFFFD"))
	}
	for cut := range 3 {
		const tail = "::error::x\n"
		assertInert(t, written(strings.Repeat("a", maxLine+1)+tail[:cut], tail[cut:]))
	}
}

func TestWriterReportsAFailedWrite(t *testing.T) {
	r, w := io.Pipe()
	_ = r.Close()
	if _, err := NewWriter(w).Write([]byte("a\n")); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}

func TestDecode(t *testing.T) {
	for _, file := range []string{"aé", "\xef\xbb\xbfaé", "\xff\xfea\x00\xe9\x00", "\xfe\xff\x00a\x00\xe9"} {
		if got := string(Decode([]byte(file))); got != "aé" {
			t.Errorf("Decode(%q) = %q", file, got)
		}
	}
}

func FuzzText(f *testing.F) {
	f.Add(strings.Join(pieces, ""), uint8(3))
	f.Add("\r::error::x ##vso[a] section_start:1:a\r\x1b[0K", uint8(0))
	f.Fuzz(func(t *testing.T, s string, n uint8) { checkAll(t, s, int(n)%16+1, int(n)) })
}
