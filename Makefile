# Static programs, and the same flags everywhere so that gVisor is compiled once.
export CGO_ENABLED := 0
export GOFLAGS := $(GOFLAGS) -trimpath
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)

.PHONY: build
build:
	go build -ldflags '-s -w -X main.version=$(VERSION)' -o bin/ ./cmd/cordon
	go build -ldflags '-s -w' -o bin/ ./cmd/cordon-guest ./cmd/cordon-jail ./cmd/cordon-runsc
	go build -ldflags '-s -w' -o bin/gvisor-bin/ ./cmd/gvisor_sentry
	@chmod -R a+rX bin
