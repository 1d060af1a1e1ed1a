# Static programs, and the same flags everywhere so that gVisor is compiled once.
export CGO_ENABLED := 0
override GOFLAGS += -trimpath
export GOFLAGS

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
PREFIX ?= /usr/local
DIST ?= dist
GZIP_LEVEL ?= 9
LINT_VERSION := v2.15.0
LINT := .tools/$(LINT_VERSION)/golangci-lint
TSC := .tools/js/node_modules/.bin/tsc
ACTIONLINT := .tools/actionlint-v1.7.12/actionlint
E2B := .tools/e2b/node_modules/e2b
E2B_PYTHON := .tools/e2b-python
INTERPRETER := internal/service/sandboxes/recipe/interpreter
SRT := .tools/srt/node_modules/.bin/srt

.PHONY: build install uninstall dist clients demo bench quick test lint tools demo-tools bench-tools temporal forges microvm clean

build:
	go build -ldflags '-s -w -X main.version=$(VERSION)' -o bin/ ./cmd/cordon ./cmd/cordon-fleet
	go build -ldflags '-s -w' -o bin/ ./cmd/cordon-guest ./cmd/cordon-jail ./cmd/cordon-runsc
	go build -ldflags '-s -w' -o bin/gvisor-bin/ ./cmd/gvisor_sentry
	@# When cordon is root, these run as another user.
	@chmod -R a+rX bin

# Under sudo, take what the user has built: root seldom has Go on its PATH.
install: $(if $(and $(SUDO_USER),$(wildcard bin/cordon)),,build)
install uninstall:
	scripts/install.sh $@ "$(DESTDIR)$(subst ~/,$(HOME)/,$(PREFIX))"

dist: build clients
	scripts/dist.sh '$(VERSION)' '$(DIST)' $(GZIP_LEVEL)

demo: demo-tools build
	@scripts/demo.sh

# BENCH takes the flags, as in BENCH='-rows ^warm -v'. They go through the
# environment, so that the shell leaves a regular expression alone.
bench: export BENCH_FLAGS := $(value BENCH)
bench: bench-tools temporal microvm $(SRT)
	go build -o .tools/bench ./bench
	@set -f; .tools/bench $$BENCH_FLAGS

# Every test that needs no sandbox and no registry. Under -short, package testbed
# skips a test when it asks for the programs.
quick:
	go test -short ./...

# The race detector needs cgo. The end-to-end tests drive the programs in bin,
# which it would not see into.
test: export TESTBED_BUILT := 1
test: tools temporal forges microvm $(TSC) $(E2B) $(E2B_PYTHON)
	CGO_ENABLED=1 go test -race -count=1 -p 3 -timeout 20m ./internal/...
	go test -count=1 -p 3 -parallel 3 -timeout 40m ./bench ./e2e/...

lint: tools $(LINT) $(TSC) $(E2B) $(E2B_PYTHON) $(ACTIONLINT)
	go vet ./...
	$(LINT) run ./...
	$(TSC) --project tsconfig.json
	PYTHONPATH=$(E2B_PYTHON) mypy --strict --cache-dir=/dev/null examples/service internal/ecosystem/python $(INTERPRETER)
	javac -Xlint -Werror -d .tools/java $(INTERPRETER)/*.java
	shellcheck .ci/run scripts/*.sh examples/compare/run.sh internal/ecosystem/*/*.sh internal/sandbox/engine/microvm/setup.sh packaging/post* examples/service/*.sh
	scripts/lint-workflows.sh $(ACTIONLINT)

# The command line alone, for a service elsewhere.
clients:
	GOOS=darwin GOARCH=arm64 go build -ldflags '-s -w -X main.version=$(VERSION)' -o $(DIST)/cordon-darwin-arm64 ./cmd/cordon
	GOOS=windows GOARCH=amd64 go build -ldflags '-s -w -X main.version=$(VERSION)' -o $(DIST)/cordon-windows-amd64.exe ./cmd/cordon

$(TSC):
	npm install --prefix .tools/js --no-save --ignore-scripts --no-audit typescript@5.9.3 @types/node@20.19.0 @types/ms@0.7.34

$(E2B):
	npm install --prefix .tools/e2b --no-save --ignore-scripts --no-audit e2b@2.51.0

$(E2B_PYTHON):
	/usr/bin/python3 -m pip install --quiet --target $@ --only-binary :all: e2b==2.68.0 e2b-code-interpreter==2.11.15

# The last release that runs on Node.js 20.
$(SRT):
	npm install --prefix .tools/srt --no-save --ignore-scripts --no-audit @anthropic-ai/sandbox-runtime@0.0.78

$(LINT):
	GOBIN=$(abspath $(dir $@)) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

$(ACTIONLINT):
	GOBIN=$(abspath $(dir $@)) go install github.com/rhysd/actionlint/cmd/actionlint@v1.7.12

tools:
	@scripts/tools.sh test

microvm: build
	@bin/cordon setup microvm

demo-tools:
	@scripts/tools.sh demo

bench-tools:
	@scripts/tools.sh bench

temporal:
	@scripts/conda.sh temporal temporalio-cli

forges:
	@scripts/conda.sh gitea gitea
	@scripts/conda.sh act act

clean:
	rm -rf bin dist .tools bench/.work
