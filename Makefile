# Short names for the usual jobs. CMake does the building: make test BUILD=build-asan OPTIONS=-DCML_SANITIZE=address

BUILD ?= build
OPTIONS ?=
JOBS ?= $(shell nproc)

BUILD_PACKAGES = gcc=$(firstword $(CC)) libc6-dev=stdio.h cmake
TEST_PACKAGES = $(BUILD_PACKAGES) pkg-config check=check.pc
LINT_PACKAGES = $(TEST_PACKAGES) clang-format clang-tidy shellcheck

CONFIGURE = cmake -S . --log-level=WARNING $(OPTIONS)
COMPILE = MAKEFLAGS=--silent cmake --build $(BUILD) --parallel $(JOBS)

.PHONY: all demo test lint bench clean
.NOTPARALLEL:

all:
	@scripts/need $(BUILD_PACKAGES)
	$(CONFIGURE) -B $(BUILD) -DBUILD_TESTING=OFF
	$(COMPILE)

demo: all
	@scripts/demo $(BUILD)/examples

test:
	@scripts/need $(TEST_PACKAGES)
	$(CONFIGURE) -B $(BUILD) -DBUILD_TESTING=ON
	$(COMPILE)
	cd $(BUILD) && ctest --output-on-failure --no-tests=error

lint:
	@scripts/need $(LINT_PACKAGES)
	$(CONFIGURE) -B $(BUILD)/lint -DBUILD_TESTING=ON -DCML_BUILD_BENCH=ON -DCMAKE_BUILD_TYPE=Debug
	scripts/lint $(BUILD)/lint $(JOBS)

bench:
	bench/run

clean:
	rm -rf $(BUILD)
