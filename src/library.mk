# libidtally, and the template that every adaptor library is built from.

# A file named for an instruction set is built for its architecture only, and alone gets that set's flags.
ISA_FLAGS_ssse3 := -mssse3
ISA_FLAGS_avx2 := -mavx2 -mbmi -mbmi2
ISA_FLAGS_avx512 := $(ISA_FLAGS_avx2) -mavx512f -mavx512bw -mavx512vl -mavx512vbmi
isa_flags = $(ISA_FLAGS_$(lastword $(subst _, ,$(basename $(notdir $1)))))
FOREIGN_SOURCES := $(if $(filter x86_64,$(ARCH)),,%_ssse3.c %_avx2.c %_avx512.c) \
                   $(if $(filter aarch64,$(ARCH)),,%_neon.c)

CORE_SOURCES := $(filter-out $(FOREIGN_SOURCES), \
                  $(sort $(foreach part,base text id count store,$(wildcard src/$(part)/*.c))))
CORE_CPPFLAGS := $(shell $(PKG_CONFIG) --cflags libcrypto uuid 2>/dev/null)
CORE_LIBS := $(shell $(PKG_CONFIG) --libs libcrypto uuid 2>/dev/null)
VERSION_SCRIPT := src/package/idtally.map

COMPILER_IS_NEW = $(shell printf '\043if __GNUC__ >= 16 || __clang_major__ >= 22\nyes\n\043endif\n' | $(CC) -E -P -x c -)

# Without this, a missing dependency shows as a missing header, far into the build.
.PHONY: dependencies
dependencies:
	$(if $(COMPILER_IS_NEW),,$(error idtally needs GCC 16 or clang 22, and $(CC) is neither; set CC))
	$(if $(CORE_LIBS),,$(error $(PKG_CONFIG) is missing, or finds no libcrypto or uuid; `make setup` installs or \
	    names what is needed))

$(BUILD)/obj/static/%.o: %.c | dependencies
	@mkdir -p $(@D)
	$(COMPILE) $(if $(STATIC_PIC),-fPIC)

$(BUILD)/obj/shared/%.o: %.c | dependencies
	@mkdir -p $(@D)
	$(COMPILE) -fPIC -fno-semantic-interposition -fno-plt

# $(call library,name,sources,libraries it links,our shared libraries that it needs)
# nodelete: thread-exit and fork handlers must outlive dlclose.
define library
LIBRARIES += $1
$(BUILD)/lib$1.a: $(2:%.c=$(BUILD)/obj/static/%.o)
	rm -f $$@
	$$(AR) rcsD $$@ $$^
$(BUILD)/lib$1.so.$(VERSION): $(2:%.c=$(BUILD)/obj/shared/%.o) $4 $(VERSION_SCRIPT)
	$$(LINK) -shared -Wl,-soname,lib$1.so.$(SOVERSION) -Wl,--version-script,$(VERSION_SCRIPT) \
	    -Wl,-z,defs -Wl,-z,nodelete -Wl,-Bsymbolic-functions -o $$@ $$(filter %.o %.so,$$^) $3 $$(LDLIBS)
$(BUILD)/lib$1.so: $(BUILD)/lib$1.so.$(VERSION)
	ln -sf $$(<F) $(BUILD)/lib$1.so.$(SOVERSION)
	ln -sf lib$1.so.$(SOVERSION) $$@
all: $(BUILD)/lib$1.a $(BUILD)/lib$1.so
endef

.PHONY: all
all: ## build the libraries and the command

$(eval $(call library,idtally,$(CORE_SOURCES),$(CORE_LIBS)))
