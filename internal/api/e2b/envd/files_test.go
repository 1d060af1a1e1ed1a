package envd

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"time"
)

func (r rig) put(query, content string, headers ...string) answer {
	return r.fetch("POST /files?"+query, content, append([]string{"Content-Type", "application/octet-stream"}, headers...)...)
}

func zipped(text string) string {
	var buf bytes.Buffer
	w := sure(gzip.NewWriterLevel(&buf, gzip.BestSpeed))
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return buf.String()
}

func TestFiles(t *testing.T) {
	r := newRig(t, nil)
	r.run("bytes", func(r rig) {
		noise := make([]byte, 3<<20)
		_, _ = rand.Read(noise)
		for _, content := range []string{string(noise), "", "<html><script>alert(1)</script>"} {
			want(r, "the upload", r.put("path=~/a/b.html", content).body, `[{"name":"b.html","path":"/home/user/a/b.html","type":"file"}]`+"\n")
			got := r.fetch("GET /files?path=a/b.html", "")
			want(r, "the same bytes", got.body == content, true)
			want(r, "never a page", got.header.Get("Content-Type")+" "+got.header.Get("Content-Disposition"), "application/octet-stream attachment; filename=b.html")
		}
		r.sh("ln -s /proc/1/environ kernel")
		for query, status := range map[string]int{"path=none": 404, "path=a": 400, "": 400, "path=kernel": 400, "path=a%00": 400, "path=a&username=x": 400} {
			want(r, query, r.fetch("GET /files?"+query, "").status, status)
		}
		r.put("path=own&username=root", "")
		want(r, "root's", r.sh("stat -c %U:%a /root /root/own", asRoot...), "root:700\nroot:644")
	})
	r.run("forms and gzip", func(r rig) {
		const form, tail = "multipart/form-data; boundary=B", "--B--\r\n"
		part := func(name, file, content string) string {
			return fmt.Sprintf("--B\r\nContent-Disposition: form-data; name=%q; filename=\"%s\"\r\n\r\n%s\r\n", name, file, content)
		}
		two := part("file", `d/%22é\`, "1\r\n") + part("other", "x", "") + part("file", "/tmp/two", "2") + tail
		want(r, "two files", r.put("", two, "Content-Type", form).status, 200)
		want(r, "their bytes", r.sh(`cat 'd/"é\' /tmp/two`), "1\r\n2")
		want(r, "a name that cannot be read", r.put("", part("file", `a"b`, "")+two, "Content-Type", form).status, 400)
		want(r, "two files for one path", r.put("path=one", two, "Content-Type", form).status, 400)
		want(r, "gzip", r.put("path=z", zipped("whole"), "Content-Encoding", "gzip").status, 200)
		want(r, "gzip cut short", r.put("path=z", zipped("not whole")[:20], "Content-Encoding", "gzip").status, 400)
		want(r, "a form cut short", r.put("path=z", part("file", "z", "not whole"), "Content-Type", form).status, 400)
		bomb := zipped(part("other", "x", strings.Repeat("0", 33<<20)) + tail)
		want(r, "more than the disk, skipped", r.put("path=z", bomb, "Content-Encoding", "gzip", "Content-Type", form).status, 507)
		want(r, "more than the disk, stored", r.put("path=z", bomb, "Content-Encoding", "gzip").status, 507)
		want(r, "the file after those", r.sh("cat z"), "whole")
	})
	r.run("a batch of more than the service takes at once", func(r rig) {
		var batch sync.WaitGroup
		var ends []io.Closer
		for i := range 300 {
			body, end := io.Pipe()
			ends = append(ends, end)
			batch.Go(func() {
				resp := r.send(fmt.Sprint("POST /files?path=batch/", i), body, "Content-Type", "application/octet-stream")
				defer resp.Body.Close()
				want(r, "one of them", resp.StatusCode, 200)
			})
			sure(end.Write([]byte("x")))
		}
		for _, end := range ends {
			_ = end.Close()
		}
		batch.Wait()
		want(r, "the files", len(r.ok("ListDir", object{"path": "batch"}).Entries), 300)
	})
	r.run("entries", func(r rig) {
		r.put("path=t/b/file", "1234", "X-Metadata-Author", "someone")
		r.sh("ln -s b t/link; ln -s none t/stray")
		got := r.ok("Move", object{"source": "t/b/file", "destination": "t/b/c/moved"}).Entry
		want(r, "it has a time", time.Since(got.ModifiedTime).Abs() < time.Hour, true)
		want(r, "a file", got, entry{"moved", "/home/user/t/b/c/moved", "FILE_TYPE_FILE", 4, 0o644, "-rw-r--r--", "user", "user", got.ModifiedTime, "", map[string]string{"author": "someone"}})
		r.put("path=t/b/c/moved", "")
		want(r, "metadata after a new upload", len(r.ok("Stat", object{"path": "t/b/c/moved"}).Entry.Metadata), 0)
		want(r, "too much metadata", r.put("path=m", "", "X-Metadata-A", strings.Repeat("x", maxMetadata)).status, 400)
		listing := func(depth int) (all []string) {
			for _, e := range r.ok("ListDir", object{"path": "t", "depth": depth}).Entries {
				all = append(all, strings.ReplaceAll(e.Path+" "+strings.TrimPrefix(e.Type, "FILE_TYPE_")+e.SymlinkTarget, "/home/user/t", ""))
			}
			return all
		}
		want(r, "two levels", listing(2), []string{"/b DIRECTORY", "/b/c DIRECTORY", "/link DIRECTORY/b", "/stray SYMLINK/none"})
		r.ok("Remove", object{"path": "t/link"})
		want(r, "a link goes, and not what it led to", listing(9), []string{"/b DIRECTORY", "/b/c DIRECTORY", "/b/c/moved FILE", "/stray SYMLINK/none"})
		for _, c := range []struct {
			method, path string
			code         any
		}{
			{"MakeDir", "t/new/deep", nil}, {"MakeDir", "t/new", "already_exists"}, {"MakeDir", "t/b/c/moved", "invalid_argument"},
			{"ListDir", "t/b/c/moved", "invalid_argument"}, {"Move", "none", "not_found"}, {"Stat", "/proc/1", "invalid_argument"},
			{"Remove", "", "invalid_argument"}, {"Remove", "/", "invalid_argument"}, {"Remove", "t", nil}, {"Remove", "t", nil}, {"Stat", "t", "not_found"},
		} {
			want(r, c.method+" "+c.path, r.rpc(c.method, object{"path": c.path, "source": c.path, "destination": "x"}).Code, c.code)
		}
	})
	r.run("watching", func(r rig) {
		r.sh("mkdir -p w/old")
		want(r, "a missing folder", r.open("WatchDir", object{"path": "none"}).rest().Code, "not_found")
		deep, flat := r.open("WatchDir", object{"path": "w", "recursive": true, "includeEntry": true}), r.open("WatchDir", object{"path": "w"})
		want(r, "the starts", deep.next().Start != nil && flat.next().Start != nil, true)
		hear := func(f frames, events ...string) (m message) {
			r.Helper()
			for _, event := range events {
				m = f.next()
				want(r, "the event", strings.TrimPrefix(m.Filesystem.Type, "EVENT_TYPE_")+" "+m.Filesystem.Name, event)
			}
			return m
		}
		r.put("path=w/old/f", "1")
		want(r, "its entry", hear(deep, "CREATE old/f", "CHMOD old/f", "WRITE old/f").Filesystem.Entry.Path, "/home/user/w/old/f")
		r.put("path=w/old/f", "2")
		r.sh("mv w/old w/new")
		hear(deep, "WRITE old/f", "RENAME old", "CREATE new")
		r.sh("echo >>w/new/f; chmod 600 w/new/f; rm w/new/f; rmdir w/new")
		hear(deep, "WRITE new/f", "CHMOD new/f")
		for m := deep.next(); m.Filesystem.Type != "EVENT_TYPE_REMOVE"; {
			m = deep.next()
		}
		hear(deep, "REMOVE new")
		hear(flat, "RENAME old", "CREATE new", "REMOVE new")
		r.sh("mkdir -p w/a/b/c && echo >w/a/b/c/quick")
		for m := deep.next(); m.Filesystem.Name != "a/b/c/quick"; {
			m = deep.next()
		}
		_, _ = deep.Close(), flat.Close()
	})
}
