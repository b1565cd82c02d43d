# Format and static checks. FILES='a.c b.h' narrows them.

FILES ?= $(shell find include src tests bench examples -name '*.[ch]' -o -name '*.[ch]pp')
LINT_CPPFLAGS += $(PUBLIC_CPPFLAGS) -Isrc -I$(BUILD)/generated -Itests -Ibench $(ADAPTOR_CPPFLAGS)
C_FILES = $(or $(filter %.c %.h %.cpp %.hpp,$(FILES)),$(error FILES names no C or C++ file))
NATIVE_FILES = $(filter-out $(FOREIGN_SOURCES),$(FILES))
TIDY_STAMPS = $(patsubst %,$(BUILD)/lint/%.tidy,$(filter %.c %.cpp,$(NATIVE_FILES)))
STRICT_STAMPS = $(patsubst %,$(BUILD)/lint/%.strict,$(filter src/%.c examples/%.c,$(NATIVE_FILES)))

$(BUILD)/lint/%.tidy: % .clang-tidy | $(GENERATED)
	@mkdir -p $(@D)
	@clang-tidy-22 --quiet $< -- $(LINT_CPPFLAGS) $(call isa_flags,$<) $(WARNINGS) \
	    $(if $(filter %.cpp,$<),-std=c++23,-std=c23) >$@.log 2>&1 || { cat $@.log; exit 1; }
	@touch $@

$(BUILD)/lint/%.strict: % | $(GENERATED)
	@mkdir -p $(@D)
	@$(CC) $(LINT_CPPFLAGS) $(call isa_flags,$<) -std=c23 -O2 $(WARNINGS) -Wconversion -Wshadow \
	    -Wmissing-prototypes -Werror -S -o /dev/null $<
	@touch $@

.PHONY: lint format
lint: $(STRICT_STAMPS) $(TIDY_STAMPS) ## clang-format, clang-tidy and strict warnings
	@clang-format-22 --dry-run -Werror $(C_FILES)

format: ## rewrite the C and C++ files in the project's format
	@clang-format-22 -i $(C_FILES)
