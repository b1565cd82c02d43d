# The Lua scripts become string literals, without their comments and indentation but with their line numbers.

REDIS_SCRIPTS := $(patsubst src/adaptors/%,$(BUILD)/generated/%.inc,$(wildcard src/adaptors/redis/*.lua))
GENERATED += $(REDIS_SCRIPTS)

$(BUILD)/generated/redis/%.lua.inc: src/adaptors/redis/%.lua
	@mkdir -p $(@D)
	sed -e 's/ *--.*//; s/^ *//; s/[\\"]/\\&/g; s/.*/"&\\n"/' $< >$@

$(foreach linkage,static shared,$(patsubst %.c,$(BUILD)/obj/$(linkage)/%.o,$(wildcard src/adaptors/redis/*.c))): \
    | $(REDIS_SCRIPTS)

ifneq ($(filter hiredis_ssl,$(CLIENT_redis)),)
CLIENT_CPPFLAGS_redis += -DIDT_WITH_HIREDIS_SSL
ADAPTOR_CPPFLAGS += -DIDT_WITH_HIREDIS_SSL
endif
