# Each target installs what it needs on Debian, and says so first. docs/testing.md has the details.

TARGET := $(or $(CARGO_TARGET_DIR),target)
VENV := $(TARGET)/venv

# A machine that has its own ROCm keeps it.
OWN_HIPCC := $(filter-out /usr/bin/hipcc /bin/hipcc,$(shell command -v hipcc))
ROCM_PACKAGES := build-essential $(if $(OWN_HIPCC),,hipcc libamdhip64-dev libhsa-runtime-dev rocm-device-libs)
TEST_PACKAGES := $(ROCM_PACKAGES) cmake pkg-config python3-venv nodejs openmpi-bin man-db
CLANG_PACKAGES := clang-19 lld-19 clang-tools-19
SLOW_PACKAGES := $(TEST_PACKAGES) $(CLANG_PACKAGES) libomp-19-dev chromium default-jre-headless golang-go librocrand-dev
BENCH_PACKAGES := $(ROCM_PACKAGES) liblttng-ust-dev lttng-tools
# Debian 12's plain `cbindgen` is too old for this edition of Rust.
CBINDGEN_PACKAGE := cbindgen-web
CBINDGEN := cbindgen --quiet --config cbindgen.toml src/markers/abi.rs

REQUIREMENTS := scripts/requirements.txt $(wildcard tests/*/requirements.txt)
SLOW_REQUIREMENTS := $(wildcard tests/*/requirements-slow.txt)
NEEDS_TWO_CORES := the_harvester_is_not_bound
# Triton refuses an older HIP.
NEEDS_ROCM_6 := a_triton_launch_selects_its_kernel
# $(call unpack,NAME,TESTS) gets what these tests need, and skip_without leaves them out if it could not.
unpack = scripts/unpack-rocm $(1) || echo "SKIPPED without $(1): $(2)"
skip_without = $$(test -e $(TARGET)/rocm/$(1)/unpacked || echo --skip $(2))

# Without a sanitizer, cargo-fuzz works on stable Rust.
CARGO_FUZZ := $(TARGET)/tools/bin/cargo-fuzz
FUZZ := $(CARGO_FUZZ) run --sanitizer none --debug-assertions --target-dir $(TARGET)/fuzz
FUZZ_SECONDS := 60

# The release for `make bench`; by default the installed one. It is set here so that the environment's is not taken.
ROCM :=

.PHONY: build demo test test-slow bench fuzz lint header venv

build:
	cargo build --release --locked

demo:
	@scripts/install-packages $(ROCM_PACKAGES)
	cargo build --release --locked
	@scripts/demo

test:
	@scripts/install-packages $(TEST_PACKAGES)
	@scripts/install-requirements $(REQUIREMENTS)
	@test $$(nproc) -gt 1 || echo "SKIPPED with one core: $(NEEDS_TWO_CORES)"
	cargo test --locked --no-fail-fast -- --include-ignored --skip slow:: \
		$$(test $$(nproc) -gt 1 || echo --skip $(NEEDS_TWO_CORES))

test-slow:
	@scripts/install-packages $(SLOW_PACKAGES)
	@scripts/install-requirements $(REQUIREMENTS) $(SLOW_REQUIREMENTS)
	@$(call unpack,6.3.3,$(NEEDS_ROCM_6))
	@$(call unpack,7.2.4,slow::with_aqlprofile)
	@$(call unpack,llama.cpp,slow::llama)
	@$(call unpack,rccl,slow::rccl)
	cargo test --locked --no-fail-fast --tests -- --ignored slow:: \
		$(call skip_without,llama.cpp,slow::llama) $(call skip_without,rccl,slow::rccl) \
		$(call skip_without,6.3.3,$(NEEDS_ROCM_6)) $(call skip_without,7.2.4,slow::with_aqlprofile)
	scripts/test-on-rocm 6.3.3 7.2.4

bench:
	@scripts/install-packages $(BENCH_PACKAGES)
	$(if $(filter-out 5.2.3,$(ROCM)),@scripts/install-packages $(CLANG_PACKAGES) && scripts/unpack-rocm $(ROCM))
	cargo build --release --locked --workspace
	RTL_TEST_ROCM=$(ROCM) $(TARGET)/release/rtl-bench $(ARGS)

fuzz:
	@test -x $(CARGO_FUZZ) || { echo "About to install cargo-fuzz into $(TARGET)/tools"; \
		cargo install --quiet --debug --locked --root $(TARGET)/tools cargo-fuzz; }
	$(FUZZ) selector -- -max_total_time=$(FUZZ_SECONDS) -max_len=200 -dict=fuzz/selector.dict
	$(FUZZ) pages -- -max_total_time=$(FUZZ_SECONDS) -max_len=200
	$(FUZZ) journal -- -max_total_time=$(FUZZ_SECONDS) -max_len=2000 -len_control=0

lint: venv
	@scripts/install-packages $(CBINDGEN_PACKAGE)
	cargo fmt --all --check
	cargo fmt --check --manifest-path fuzz/Cargo.toml
	cargo clippy --locked --workspace --all-targets -- -D warnings
	$(VENV)/bin/ruff check --cache-dir $(TARGET)/ruff
	$(VENV)/bin/ruff format --cache-dir $(TARGET)/ruff --check
	$(VENV)/bin/mypy --cache-dir $(TARGET)/mypy
	@scripts/lint-page
	$(CBINDGEN) | diff -u include/roctx.h - || { echo "include/roctx.h is stale: run 'make header'"; exit 1; }

header:
	@scripts/install-packages $(CBINDGEN_PACKAGE)
	$(CBINDGEN) --output include/roctx.h

venv:
	@scripts/install-packages python3-venv
	@scripts/install-requirements $(REQUIREMENTS)
