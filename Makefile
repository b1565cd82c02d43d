# GNU make. Each folder's .mk files hold its own rules; `make help` lists the targets.

VERSION := $(shell sed -n 's/^.define IDT_VERSION "\(.*\)"/\1/p' include/idtally/status.h)
SOVERSION := 0

BUILD ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
# STATIC_PIC=1 makes archives that can be linked into a module.
STATIC_PIC ?=

ARCH := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null)))
WARNINGS := -Wall -Wextra
PUBLIC_CPPFLAGS := -Iinclude -D_GNU_SOURCE
ALL_CPPFLAGS = $(PUBLIC_CPPFLAGS) -Isrc -I$(BUILD)/generated $(CORE_CPPFLAGS) $(FILE_CPPFLAGS) $(CPPFLAGS)
ALL_CFLAGS = -std=c23 -pthread $(WARNINGS) $(call isa_flags,$<) $(FILE_CFLAGS) $(CFLAGS)
COMPILE = $(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c $< -o $@
LINK = $(CC) -pthread $(CFLAGS) $(LDFLAGS)

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
MAKEFLAGS += --no-builtin-rules --no-print-directory

# `make setup test` must install the packages before it looks for them, so the other goals get a second make.
ifneq ($(filter setup,$(MAKECMDGOALS)),)
AFTER_SETUP := $(filter-out setup,$(MAKECMDGOALS))
.PHONY: setup $(AFTER_SETUP)
setup:
	@.ci/need libc6-dev pkg-config libssl-dev uuid-dev libxxhash-dev libsqlite3-dev libcmocka-dev
	$(if $(AFTER_SETUP),@echo 'Building in $(BUILD)/ ...')
	$(if $(AFTER_SETUP),@$(MAKE) --silent $(if $(filter -j%,$(MAKEFLAGS)),,-j$$(nproc)) $(AFTER_SETUP))
$(AFTER_SETUP): setup
	@:
else
include src/library.mk
include $(sort $(wildcard src/*/*.mk))
include tests/tests.mk bench/bench.mk
include $(sort $(wildcard tests/*/*.mk bench/*/*.mk examples/*.mk examples/*/*.mk))
include .ci/lint.mk
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
endif

.PHONY: clean help
clean: ## remove the build folder
	rm -rf $(BUILD)

help: ## list the targets
	@printf '%-19s %s\n' setup 'install the missing Debian or Ubuntu packages'
	@sed -n 's/^\([a-z0-9-]*\):.*## /\1|/p' $(filter-out %.d,$(MAKEFILE_LIST)) | sort -t'|' -k1,1 | \
	    awk -F'|' '{ printf "%-19s %s\n", $$1, $$2 }'
