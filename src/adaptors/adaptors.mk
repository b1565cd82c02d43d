# One small library per folder, built when pkg-config finds its client.

CLIENT_sqlite := sqlite3
CLIENT_postgres := libpq
CLIENT_mysql := libmariadb
CLIENT_redis := $(strip $(shell $(PKG_CONFIG) --exists hiredis_ssl 2>/dev/null && echo hiredis_ssl libssl libcrypto) hiredis)
CLIENT_amqp := librabbitmq

ADAPTORS ?= $(foreach name,sqlite postgres mysql redis amqp,$(if $(wildcard src/adaptors/$(name)/*.c), \
              $(shell $(PKG_CONFIG) --exists $(CLIENT_$(name)) 2>/dev/null && echo $(name))))
ADAPTORS := $(strip $(ADAPTORS))

# Adaptors reach the core through its public calls, so they carry their own copy of the helpers they share.
adaptor_sources = $(sort $(wildcard src/adaptors/$1/*.c src/adaptors/common/*.c \
                    $(if $(filter sqlite postgres mysql,$1),src/adaptors/sql/*.c)))

define adaptor
CLIENT_CPPFLAGS_$1 := $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(CLIENT_$1)))
CLIENT_LIBS_$1 := $(shell $(PKG_CONFIG) --libs $(CLIENT_$1))
$(BUILD)/obj/static/src/adaptors/$1/%.o $(BUILD)/obj/shared/src/adaptors/$1/%.o: \
    FILE_CPPFLAGS += $$(CLIENT_CPPFLAGS_$1)
$(call library,idtally-$1,$(call adaptor_sources,$1),$$(CLIENT_LIBS_$1),$(BUILD)/libidtally.so)
endef
$(foreach name,$(ADAPTORS),$(eval $(call adaptor,$(name))))

# For programs that use every adaptor at hand; they test IDT_WITH_SQLITE and the like.
ADAPTOR_CPPFLAGS := $(foreach name,$(ADAPTORS),-DIDT_WITH_$(shell echo $(name) | tr a-z A-Z) \
                      $(CLIENT_CPPFLAGS_$(name)))
# libmariadb names the system's folder, which would hide another client's own, so it goes last.
CLIENT_LIBS := $(foreach name,$(filter-out mysql,$(ADAPTORS)) $(filter mysql,$(ADAPTORS)),$(CLIENT_LIBS_$(name)))
ARCHIVES := $(ADAPTORS:%=$(BUILD)/libidtally-%.a) $(BUILD)/libidtally.a
SHARED_LIBRARIES := $(ARCHIVES:.a=.so)
STATIC_LIBS := -Wl,--as-needed $(CLIENT_LIBS) $(CORE_LIBS) -lm

# Installing a client adds an adaptor, which those programs must hear of. The file changes only when the list does.
ADAPTOR_USERS := $(wildcard src/cli/stores/*.c tests/*/*.c bench/*/*.c examples/*/*.c)
$(ADAPTOR_USERS:%.c=$(BUILD)/obj/static/%.o): $(BUILD)/obj/adaptors
$(BUILD)/obj/adaptors: dependencies
	@mkdir -p $(@D)
	@[ "$$(cat $@ 2>/dev/null)" = 'built: $(ADAPTORS)' ] || echo 'built: $(ADAPTORS)' >$@
