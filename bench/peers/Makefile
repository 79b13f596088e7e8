# Builds the peers into $(BUILD)/bin. ../run calls it with the names of those that it needs.

BUILD ?= ../../build/bench
CFLAGS ?= -O2 -Wall -Wextra
CXXFLAGS ?= -O2 -DNDEBUG -Wall -Wextra
# Where Debian's librust-*-dev packages put their crates.
CRATES ?= /usr/share/cargo/registry

OUT := $(abspath $(BUILD))
BIN := $(OUT)/bin
GO ?= go
COMMON := $(wildcard ../common/*.h c/*.h)
MIXED_CC = $(CC) $(CFLAGS) -D_GNU_SOURCE -pthread -o $@ $(filter %.c,$^)

PEERS := mutex-queue epoll-loop pthreads bare go tokio crossbeam boost-fiber moodycamel hs-chan hs-stm
# The clients and files that the workloads of every program use.
FIXTURES := echo-client load-client blocks small lines test.pem

.PHONY: all fixtures $(PEERS)
all: fixtures $(PEERS)
fixtures: $(addprefix $(BIN)/,$(FIXTURES))
$(PEERS): %: $(BIN)/%

.DELETE_ON_ERROR:

$(BIN):
	mkdir -p $@

$(BIN)/mutex-queue: c/mutex_queue.c $(COMMON) | $(BIN)
	$(CC) $(CFLAGS) -pthread -o $@ $<

$(BIN)/epoll-loop: c/epoll_loop.c $(COMMON) | $(BIN)
	$(CC) $(CFLAGS) -o $@ $<

$(BIN)/echo-client: c/echo_client.c $(COMMON) | $(BIN)
	$(CC) $(CFLAGS) -o $@ $<

$(BIN)/load-client: c/load_client.c ../common/mixed.c $(COMMON) | $(BIN)
	$(MIXED_CC)

$(BIN)/pthreads: c/pthreads.c c/crew.c ../common/mixed.c $(COMMON) | $(BIN)
	$(MIXED_CC)

$(BIN)/bare: c/bare.c c/crew.c ../common/mixed.c $(COMMON) | $(BIN)
	$(MIXED_CC) -lssl -lcrypto

$(BIN)/blocks: | $(BIN)
	head -c 1048576 /dev/zero > $@

$(BIN)/small: | $(BIN)
	head -c 1000 /dev/zero > $@

# A million lines of 32 bytes.
$(BIN)/lines: | $(BIN)
	seq -f %031.0f 1000000 > $@

$(BIN)/test.pem: | $(BIN)
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 3650 -subj /CN=bench \
	    -addext subjectAltName=IP:127.0.0.1 -keyout - > $@

$(BIN)/boost-fiber: cpp/boost_fiber.cpp $(COMMON) | $(BIN)
	$(CXX) -std=c++17 $(CXXFLAGS) -pthread -o $@ $< -l:libboost_fiber.a -l:libboost_context.a

$(BIN)/moodycamel: cpp/moodycamel.cpp $(COMMON) | $(BIN)
	$(CXX) -std=c++17 $(CXXFLAGS) -pthread -o $@ $<

# Always: Go's own cache knows whether the sources or the toolchain changed.
.PHONY: $(BIN)/go
$(BIN)/go: | $(BIN)
	cd go && CGO_ENABLED=0 $(GO) build -buildvcs=false -o $@ .

# Built from a copy, so that Cargo.lock is not written next to the sources.
$(BIN)/tokio $(BIN)/crossbeam &: $(shell find rust -type f) | $(BIN)
	cp -Rp rust $(OUT)/
	cd $(OUT)/rust && cargo build --release --offline \
	    --config 'source.crates-io.replace-with="debian"' \
	    --config 'source.debian.directory="$(CRATES)"'
	cp $(OUT)/rust/target/release/tokio $(OUT)/rust/target/release/crossbeam $(BIN)/

GHC = ghc -O2 -Wall -threaded -rtsopts -with-rtsopts=-A64m -ihaskell -outputdir $(OUT)/$(@F).obj

$(BIN)/hs-chan: haskell/Chan.hs haskell/QueueBench.hs | $(BIN)
	$(GHC) -o $@ $<

$(BIN)/hs-stm: haskell/Stm.hs haskell/QueueBench.hs | $(BIN)
	$(GHC) -o $@ $<
