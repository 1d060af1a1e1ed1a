package watch

import (
	"bytes"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"cordon/internal/sandbox/engine"
	"cordon/internal/testbed"
)

func TestTheLogIsNotTrusted(t *testing.T) {
	log, err := NewLog([]string{"/a", "/b"})
	testbed.Must(t, err)
	at := int64(HeaderSize)
	write := func(text string) {
		_, err := log.File.WriteAt([]byte(text), at)
		testbed.Must(t, err)
		at += int64(len(text))
	}
	want := func(reads engine.Reads) {
		t.Helper()
		reads.Unwatched = []string{"/b"}
		if diff := cmp.Diff(reads, log.DrainReads()); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	}
	write(`{"Created":true}` + "\n" + `{"File":2}` + "\n" + `{"File":-1}` + "\nnonsense\n" + `{"File":1,"Process":"` + strings.Repeat("x", 5000))
	want(engine.Reads{Dropped: 3})
	write(`"}` + "\n")
	want(engine.Reads{List: []engine.Read{{Path: "/b", Process: strings.Repeat("x", MaxText)}}})

	if _, err := log.File.WriteAt([]byte("x"), Size); err == nil || log.File.Truncate(0) == nil {
		t.Error("the log's size can be changed")
	}
	_, err = log.File.WriteAt(bytes.Repeat([]byte{0xff}, HeaderSize), 0)
	testbed.Must(t, err)
	write(`{"Process":"cat"}` + "\n")
	log.Close()
	want(engine.Reads{List: []engine.Read{{Path: "/a", Process: "cat"}}, Dropped: 1 << 30})
	want(engine.Reads{})
}

func TestALogThatIsFullToItsLastByte(t *testing.T) {
	log, err := NewLog([]string{"/a"})
	testbed.Must(t, err)
	defer log.Close()
	const line = `{"Process":"cat"}` + "\n"
	_, err = log.File.WriteAt([]byte(strings.Repeat(" ", Size-HeaderSize-len(line))+line), HeaderSize)
	testbed.Must(t, err)
	for _, want := range []int{1, 0} {
		if reads := log.DrainReads(); len(reads.List) != want || reads.Dropped != 0 {
			t.Errorf("want %d reads, got %+v", want, reads)
		}
	}
}
