# Short names for the usual jobs. CMake does the building: make test BUILD=build-asan OPTIONS=-DCML_SANITIZE=address

BUILD ?= build
OPTIONS ?=
TESTS ?=
JOBS ?= $(shell nproc)

BUILD_PACKAGES = gcc=$(firstword $(CC)) libc6-dev=stdio.h cmake
EXAMPLE_PACKAGES = $(BUILD_PACKAGES) libhttp-parser-dev=http_parser.h
TEST_PACKAGES = $(EXAMPLE_PACKAGES) pkg-config check=check.pc g++ python3 git curl wrk \
	libssl-dev=libssl.pc openssl redis-tools=redis-cli
NEIGHBOUR_PACKAGES = libcurl4-openssl-dev=libcurl.pc libpq-dev=libpq.pc libnats-dev=libnats.pc libuv1-dev=libuv.pc
LINT_PACKAGES = $(TEST_PACKAGES) $(NEIGHBOUR_PACKAGES) clang-format clang-tidy shellcheck

CONFIGURE = cmake -S . --log-level=WARNING $(OPTIONS)
COMPILE = MAKEFLAGS=--silent cmake --build $(BUILD) --parallel $(JOBS)

.PHONY: all demo test test-integration lint bench docs amalgamation deb clean
.NOTPARALLEL:

all:
	@scripts/need $(BUILD_PACKAGES)
	$(CONFIGURE) -B $(BUILD) -DBUILD_TESTING=OFF
	$(COMPILE)

demo:
	@scripts/need $(EXAMPLE_PACKAGES)
	@$(MAKE) --no-print-directory all
	@scripts/demo $(BUILD)/examples

test:
	@scripts/need $(TEST_PACKAGES)
	$(CONFIGURE) -B $(BUILD) -DBUILD_TESTING=ON
	$(COMPILE)
	cd $(BUILD) && ctest --output-on-failure --no-tests=error $(TESTS)

test-integration:
	@scripts/need $(TEST_PACKAGES) $(NEIGHBOUR_PACKAGES) nats-server
	@scripts/need-postgres
	$(CONFIGURE) -B $(BUILD)/integration -DBUILD_TESTING=ON -DCML_TEST_INTEGRATION=ON
	MAKEFLAGS=--silent cmake --build $(BUILD)/integration --parallel $(JOBS) --target integration
	scripts/test-integration $(BUILD)/integration --parallel $(JOBS) $(TESTS)

lint:
	@scripts/need $(LINT_PACKAGES)
	$(CONFIGURE) -B $(BUILD)/lint -DBUILD_TESTING=ON -DCML_TEST_INTEGRATION=ON -DCML_BUILD_BENCH=ON -DCMAKE_BUILD_TYPE=Debug
	scripts/reference --check
	scripts/lint $(BUILD)/lint $(JOBS)

bench:
	bench/run

docs:
	@scripts/need python3
	scripts/reference

amalgamation:
	@scripts/need python3
	scripts/amalgamate $(BUILD)/amalgamation

deb: all
	@scripts/need dpkg-dev=dpkg-shlibdeps file
	cd $(BUILD) && cpack

clean:
	rm -rf $(BUILD)
