# Static programs, and the same flags everywhere so that gVisor is compiled once.
export CGO_ENABLED := 0
override GOFLAGS += -trimpath
export GOFLAGS

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
LINT_VERSION := v2.15.0
LINT := .tools/$(LINT_VERSION)/golangci-lint

.PHONY: build demo test lint tools clean

build:
	go build -ldflags '-s -w -X main.version=$(VERSION)' -o bin/ ./cmd/cordon
	go build -ldflags '-s -w' -o bin/ ./cmd/cordon-guest ./cmd/cordon-jail ./cmd/cordon-runsc
	go build -ldflags '-s -w' -o bin/gvisor-bin/ ./cmd/gvisor_sentry
	@# When cordon is root, these run as another user.
	@chmod -R a+rX bin

demo: tools build
	@scripts/demo.sh

# The race detector needs cgo. The end-to-end tests drive the programs in bin,
# which it would not see into.
test: export TESTBED_BUILT := 1
test: tools build
	CGO_ENABLED=1 go test -race -count=1 ./internal/...
	go test -count=1 -timeout 15m ./e2e/...

lint: $(LINT)
	go vet ./...
	$(LINT) run ./...

$(LINT):
	GOBIN=$(abspath $(dir $@)) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

tools:
	@scripts/tools.sh

clean:
	rm -rf bin .tools
