# Tools and demo state go to .tools, so nothing here touches your own caulk state.
TOOLS := $(CURDIR)/.tools
export PATH := $(TOOLS)/data/bin:$(PATH)
export CGO_ENABLED := 0
# A shared cache gives back another checkout's paths, which no exclusion matches.
export GOLANGCI_LINT_CACHE := $(TOOLS)/cache/golangci-lint
export RAPID_SEED ?= 1
CAULK := CAULK_HOME="$(TOOLS)" bin/caulk

.PHONY: build install dist docs keep-release demo demo-fleet test test-full lint bench engines

build:
	@command -v go >/dev/null || { echo "caulk is built with Go; install it from go.dev first" >&2; exit 1; }
	go build -o bin/caulk ./cmd/caulk

install:
	go install ./cmd/caulk

dist:
	scripts/dist.sh $(TARGETS)

docs:
	go run ./scripts/generate

# Keeps what this version stores and accepts, for the tests of every later one.
keep-release: engines
	@[ -n "$(NAME)" ] || { echo "name it: make keep-release NAME=2" >&2; exit 2; }
	mkdir cmd/caulk/testdata/released/$(NAME)
	go run ./scripts/generate -surface >cmd/caulk/testdata/released/$(NAME)/surface.txt
	RELEASE="$(CURDIR)/cmd/caulk/testdata/released/$(NAME)" go test -count=1 -tags full -run TestKeepRelease ./cmd/caulk

demo: build
	$(CAULK) doctor --install --with clang
	@CAULK_HOME="$(TOOLS)" scripts/demo.sh

# It runs until Ctrl-C.
demo-fleet: engines
	$(CAULK) db update --source go-vulndb
	go run ./examples/fleet -caulk bin/caulk -tools "$(TOOLS)" -project examples/greeter

engines: build
	scripts/test-programs.sh
	scripts/gitea.sh
	scripts/tool.sh minio
	$(CAULK) doctor --install --with clang

test: engines
	scripts/coding-agent.sh claude
	go test -count=1 -timeout 25m $(TESTFLAGS) ./...

# Adds virtual machines, Docker and Podman, real registries, a downloaded toolchain and model, the race detector, some fuzzing
# and a build for macOS.
test-full: engines
	scripts/test-programs.sh qemu-system-x86_64:qemu-system-x86 dockerd:docker.io podman:podman
	scripts/coding-agent.sh claude
	scripts/coding-agent.sh codex
	scripts/local-model.sh
	scripts/tool.sh syft
	scripts/tool.sh trivy
	go test -count=1 -timeout 5h -tags full $(TESTFLAGS) ./...
	CGO_ENABLED=1 go test -count=1 -timeout 30m -race -skip 'AsOrdinaryUser|/gvisor|TestOCI//11-' ./internal/...
	scripts/fuzz.sh 10s
	GOOS=darwin GOARCH=arm64 go build ./...

lint:
	scripts/tool.sh golangci-lint
	golangci-lint run --build-tags full ./...
	cd examples/greeter && golangci-lint run ./...
	scripts/tool.sh actionlint
	scripts/lint-action.sh

bench: engines
	scripts/test-programs.sh qemu-system-x86_64:qemu-system-x86
	scripts/tool.sh osv-scanner
	scripts/tool.sh casr-cluster
	scripts/tool.sh syft
	scripts/renovate.sh
	[ -n "$(ADVISORIES)" ] || $(CAULK) db update Go Debian npm Maven
	go run ./bench -caulk bin/caulk -advisories "$(or $(ADVISORIES),$(TOOLS)/data/advisories)" $(BENCHFLAGS)
