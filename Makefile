# REDIS_SERVER=path picks the server for demo, test, conformance and bench.
CARGO ?= cargo
BIN := $(or $(CARGO_TARGET_DIR),target)/release

.PHONY: build demo test lint conformance bench tools server

build: tools
	$(CARGO) build --release --locked --workspace

demo: server build
	$(BIN)/mercator demo

test: server build
	$(CARGO) test --release --locked --workspace --no-fail-fast

lint: tools
	$(CARGO) fmt --all --check
	$(CARGO) clippy --locked --workspace --all-targets -- -D warnings

# TinkerPop's Gherkin scenarios in FEATURES, on its sample graphs in GRAPHS.
conformance: server build
	@test -n "$(FEATURES)" -a -n "$(GRAPHS)" || { echo "usage: make conformance FEATURES=dir GRAPHS=dir [AT_LEAST=n]" >&2; exit 2; }
	@$(BIN)/conformance "$(FEATURES)" "$(GRAPHS)" --at-least $(or $(AT_LEAST),0)

# AIR_ROUTES=dir adds the air-routes graph, and ONLY=word picks the parts whose names hold that word.
bench: server build
	@scripts/require.sh redisearch wordnet
	$(BIN)/bench $(if $(AIR_ROUTES),--air-routes "$(AIR_ROUTES)") $(if $(ONLY),--only "$(ONLY)")

tools:
	@scripts/require.sh compiler libclang

server:
	@scripts/require.sh server
