//go:build linux

package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"

	"cordon/internal/api"
)

const transferMiB = 256

// The shell lines of a transfer take an address. curl's own clock leaves its start-up out.
const (
	curl     = `curl -q -sSf --noproxy '*' -o /dev/null `
	download = curl + `-w '%{size_download} %{time_total}' "$1"`
	upload   = `truncate -s "$2" zeros && ` + curl + `-w '%{size_upload} %{time_total}' -H Expect: -T zeros "$1"`
)

func serveZeros(w http.ResponseWriter, r *http.Request) {
	chunk := make([]byte, 1<<20)
	if r.Method == http.MethodGet {
		w.Header().Set("Content-Length", strconv.Itoa(transferMiB<<20))
	}
	for range transferMiB {
		var err error
		if r.Method == http.MethodGet {
			_, err = w.Write(chunk)
		} else {
			_, err = io.ReadFull(r.Body, chunk)
			if err != nil {
				w.WriteHeader(http.StatusBadRequest)
			}
		}
		if err != nil {
			return
		}
	}
}

func (b *bench) transfer(line string, sandboxed bool) *side {
	name := "direct"
	if sandboxed {
		name = "gateway"
	}
	return &side{name: name, prepare: func() (_ trial, err error) {
		server := httptest.NewServer(http.HandlerFunc(serveZeros))
		b.undo = append(b.undo, server.Close)
		address := server.Listener.Addr().String()
		run := func(req api.Exec) (string, error) {
			out, _, err := output(b.command(b.scratch, nil, req.Args...))
			return out, err
		}
		if sandboxed {
			address = "host.cordon.internal" + address[strings.LastIndexByte(address, ':'):]
			run, err = b.sandbox(address)
			if err != nil {
				return nil, err
			}
		}
		return warmed(func() (sample, error) {
			out, err := run(api.Exec{Args: []string{"sh", "-c", line, "sh", "http://" + address + "/zeros", strconv.Itoa(transferMiB << 20)}})
			if err != nil {
				return sample{}, err
			}
			var moved, seconds float64
			if _, err := fmt.Sscan(out, &moved, &seconds); err != nil || moved != transferMiB<<20 {
				return sample{}, fmt.Errorf("curl did not move %d MiB; its bytes and seconds are %q", transferMiB, out)
			}
			return sample{values: map[string]float64{elapsed: seconds * 1000, throughput: transferMiB / seconds}}, nil
		})
	}}
}
