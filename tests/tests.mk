# Every tests/<area>/test_*.c is a cmocka program; those in tests/servers need database servers.
# ONLY=word keeps the programs whose path holds that word.

only = $(if $(ONLY),$(foreach program,$1,$(if $(findstring $(ONLY),$(program)),$(program))),$1)
TEST_SOURCES := $(sort $(filter-out tests/servers/%,$(wildcard tests/*/test_*.c)))
TESTS := $(call only,$(TEST_SOURCES:%.c=$(BUILD)/%))
TEST_SUPPORT := $(BUILD)/tests/libsupport.a

$(BUILD)/obj/static/tests/%.o: FILE_CPPFLAGS += -Itests $(ADAPTOR_CPPFLAGS)

$(TEST_SUPPORT): $(patsubst %.c,$(BUILD)/obj/static/%.o,$(wildcard tests/support/*.c))
	@mkdir -p $(@D)
	rm -f $@
	$(AR) rcsD $@ $^

$(BUILD)/tests/%: $(BUILD)/obj/static/tests/%.o $(TEST_SUPPORT) $(ARCHIVES)
	@mkdir -p $(@D)
	$(LINK) $(FILE_LDFLAGS) -o $@ $(filter %.o,$^) $(filter %.a,$^) $(STATIC_LIBS) -lcmocka $(LDLIBS)

.PHONY: test soak test-asan test-tsan
test: $(TESTS) ## run the quick tests
	@BUILD=$(BUILD) tests/run $(TESTS)

soak: $(TESTS) ## run the same tests at full length
	@BUILD=$(BUILD) IDT_TEST_SOAK=1 tests/run $(TESTS)

test-asan: ## run the quick tests under ASan and UBSan
	@$(MAKE) test BUILD=$(BUILD)/asan CFLAGS='-O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all'

test-tsan: ## run the quick tests under TSan
	@TSAN_OPTIONS='halt_on_error=1 die_after_fork=0' \
	    $(MAKE) test BUILD=$(BUILD)/tsan CFLAGS='-O1 -g -fsanitize=thread'
