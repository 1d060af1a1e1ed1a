package source

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
)

const (
	picture = "the content of a picture\x00"
	sound   = "the content of a sound"
)

// newLFSRepo has the real git-lfs make the pointers and the store.
func newLFSRepo(t *testing.T) dir {
	t.Helper()
	d := newRepo(t)
	d.git(t, "lfs", "install", "--local", "--skip-repo")
	d.commit(t, "early.bin", "committed before it was tracked")
	d.git(t, "lfs", "track", "*.bin")
	d.write(t, "a.bin", picture)
	d.write(t, "sub/same.bin", picture)
	d.write(t, "b.bin", sound)
	d.write(t, "pointer.txt", d.git(t, "lfs", "pointer", "--file=a.bin"))
	d.git(t, "add", ".gitattributes", "a.bin", "b.bin", "sub", "pointer.txt")
	d.git(t, "commit", "-m", "track")
	return d
}

// storage serves an LFS store on a loopback address, to those who have the batch answer's header and nothing else.
func storage(t *testing.T, d dir, ip string) (string, *atomic.Int32) {
	t.Helper()
	var requests atomic.Int32
	listener, err := net.Listen("tcp", ip+":0")
	must(t, err)
	s := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if to := r.FormValue("to"); to != "" {
			http.Redirect(w, r, to+r.URL.Path, http.StatusFound)
		} else if oid := r.URL.Path[1:]; r.Header.Get("Authorization")+r.Header.Get("X-Cordon-Canary") != r.FormValue("needs") {
			t.Errorf("a download carried %q", r.Header)
		} else {
			http.ServeFile(w, r, d.path(".git/lfs/objects/"+oid[:2]+"/"+oid[2:4]+"/"+oid))
		}
	})}}
	s.Start()
	t.Cleanup(s.Close)
	return s.URL, &requests
}

// batchAPI answers with links made from a format that takes the object's ID.
func batchAPI(link string) func(http.ResponseWriter, *http.Request) bool {
	return func(w http.ResponseWriter, r *http.Request) bool {
		var request struct{ Objects []pointer }
		if !strings.HasSuffix(r.URL.Path, "/info/lfs/objects/batch") || json.NewDecoder(r.Body).Decode(&request) != nil {
			return false
		}
		var objects []string
		for _, p := range request.Objects {
			objects = append(objects, fmt.Sprintf(`{"oid": %q, "size": %d, "actions": {"download": {"href": %q, "header": {"Authorization": "ticket"}}}}`,
				p.OID, p.Size, fmt.Sprintf(link, p.OID)))
		}
		w.Header().Set("Content-Type", lfsType)
		fmt.Fprintf(w, `{"objects": [%s]}`, strings.Join(objects, ","))
		return true
	}
}

func hasLFSFiles(t *testing.T, r *Repo, extras Extras) {
	t.Helper()
	complete(t, r, r.Head, extras)
	checksOut(t, r.Head, "a.bin", picture, "sub/same.bin", picture, "b.bin", sound)
}

func lacksLFSFiles(t *testing.T, r *Repo, extras Extras, words string) {
	t.Helper()
	complete(t, r, r.Head, extras, "a.bin", words, "b.bin", words, "sub/same.bin", words)
}

func TestLFSFromALocalStore(t *testing.T) {
	isolate(t)
	d := newLFSRepo(t)
	r := fetch(t, Request{Target: string(d)})
	hasLFSFiles(t, r, Extras{})
	checksOut(t, r.Head, "early.bin", "committed before it was tracked", "pointer.txt", d.git(t, "show", "HEAD:pointer.txt"))

	must(t, os.RemoveAll(d.path(".git/lfs")))
	lacksLFSFiles(t, r, Extras{}, "git lfs fetch")
	complete(t, r, r.Head, Extras{Omit: func(path string) bool { return path != "b.bin" }}, "b.bin", "an LFS file")
}

func TestLFSFromTheRemote(t *testing.T) {
	home := dir(isolate(t))
	d := newLFSRepo(t)
	files, _ := storage(t, d, "127.0.0.1")
	s := (&server{password: token, tls: true, intercept: batchAPI(files + "/%s?needs=ticket")}).start(t, d)
	home.git(t, "config", "--global", "http.sslCAInfo", d.path(".git/ca.pem"))
	r := fetch(t, Request{Target: s.repo(), Token: token, TokenHosts: s.listed()})
	if hasLFSFiles(t, r, Extras{}); s.count("batch "+token+" "+canary) != 1 {
		t.Errorf("the server saw %q", s.seen)
	}

	// The real client takes this server too.
	clone := d.clone(t)
	clone.git(t, "remote", "set-url", "origin", s.repo())
	lacksLFSFiles(t, fetch(t, Request{Target: string(clone)}), Extras{}, "CORDON_GIT_TOKEN")
	home.git(t, "config", "--global", "credential.helper", "!f() { echo username=u; echo password="+token+"; }; f")
	hasLFSFiles(t, fetch(t, Request{Target: string(clone)}), Extras{})
	clone.git(t, "lfs", "fetch")

	p, _, _ := parsePointer([]byte(d.git(t, "show", "HEAD:b.bin")))
	object := ".git/lfs/objects/" + p.OID[:2] + "/" + p.OID[2:4] + "/" + p.OID
	for _, wrong := range []string{strings.ToUpper(sound), sound + "!"} {
		must(t, os.Remove(d.path(object)))
		d.write(t, object, wrong)
		complete(t, r, r.Head, Extras{}, "b.bin", "SHA-256")
	}

	must(t, os.Remove(d.path(object)))
	d.git(t, "update-index", "--cacheinfo", "100644,"+d.pipe(t, strings.Replace(d.git(t, "show", "HEAD:b.bin"), "size ", "size 9999999999", 1),
		"hash-object", "-w", "--stdin")+",b.bin")
	d.git(t, "commit", "-m", "grow")
	r = fetch(t, Request{Target: s.repo()})
	complete(t, r, r.Head, Extras{}, "b.bin", "over the limit of 4 GiB")
}

func TestLFSLinksStayOffOtherPrivateAddresses(t *testing.T) {
	isolate(t)
	d := newLFSRepo(t)
	near, _ := storage(t, d, "127.0.0.1")
	alsoNear, _ := storage(t, d, "127.0.0.1")
	far, requests := storage(t, d, "127.0.0.2")
	check := func(link string) *Repo {
		return fetch(t, Request{Target: (&server{intercept: batchAPI(link)}).start(t, d).repo()})
	}
	hasLFSFiles(t, check(near+"/%s?to="+alsoNear), Extras{})
	for _, link := range []string{far + "/%s", near + "/%s?to=" + far} {
		if lacksLFSFiles(t, check(link), Extras{}, "neither public nor its own"); requests.Load() != 0 {
			t.Errorf("%s was followed", link)
		}
	}
}

func TestLFSConfigOfTheHead(t *testing.T) {
	home := dir(isolate(t))
	d := newLFSRepo(t)
	files, _ := storage(t, d, "127.0.0.1")
	api := batchAPI(files + "/%s?needs=ticket")
	own, public, private := (&server{password: token, intercept: api}).start(t, d), (&server{intercept: api}).start(t, d),
		(&server{password: token, intercept: api}).start(t, d)
	home.git(t, "config", "--global", "credential.helper", "!f() { echo username=u; echo password="+token+"; }; f")
	d.git(t, "switch", "-c", "pull")
	naming := func(url, base string) *Repo {
		d.commit(t, ".lfsconfig", "[lfs]\nurl = "+url+"/info/lfs\n")
		return fetch(t, Request{Target: own.repo(), Head: "pull", Base: base, Token: token, TokenHosts: own.listed(), Trusted: true})
	}
	extras := Extras{Permit: allow(public.url, private.url).permit, Omit: func(path string) bool { return path == "early.bin" }}

	r := naming(public.repo(), "main")
	if lacksLFSFiles(t, r, Extras{Permit: allow().permit, Omit: extras.Omit}, "add it to allow"); public.count("") != 0 {
		t.Errorf("a server that is not allowed saw %q", public.seen)
	}
	hasLFSFiles(t, r, extras)
	lacksLFSFiles(t, naming(own.repo()+"/another.git", "main"), extras, "that the base uses")
	lacksLFSFiles(t, naming(private.repo(), "main"), extras, "that the base uses")
	r = naming(private.repo(), "pull")
	r.req.Trusted = false
	lacksLFSFiles(t, r, extras, "--trust")
	if own.count("batch "+token)+private.count(token)+private.count(canary) != 0 {
		t.Errorf("the servers saw %q and %q", own.seen, private.seen)
	}
	hasLFSFiles(t, naming(private.repo(), "pull"), extras)
}

func FuzzPointer(f *testing.F) {
	f.Add("version https://git-lfs.github.com/spec/v1\r\noid sha256:" + strings.Repeat("a", 64) + "\r\nsize 12\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		if p, _, ok := parsePointer([]byte(text)); ok && (len(p.OID) != 64 || !isHex(p.OID) || p.Size < 0) {
			t.Errorf("%q gave %+v", text, p)
		}
	})
}
