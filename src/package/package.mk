# What is installed beside the libraries (declarations for FFI, manual pages), installing, and the tarball.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
DOCDIR ?= $(DATADIR)/doc/idtally
PKGCONFIGDIR ?= $(LIBDIR)/pkgconfig
CMAKEDIR ?= $(LIBDIR)/cmake/idtally
INSTALL ?= install
LDCONFIG ?= ldconfig

HEADERS := $(sort $(wildcard include/idtally/*.h))
KNOWN_ADAPTORS := $(filter sqlite postgres mysql redis amqp,$(basename $(notdir $(HEADERS))))
DECLARATIONS := $(LIBRARIES:%=$(BUILD)/%.cdef)
MANUAL := $(BUILD)/man/idtally.1 $(BUILD)/man/idtally.3 $(HEADERS:include/idtally/%.h=$(BUILD)/man/idtally-%.3)

all: $(DECLARATIONS) $(MANUAL) $(BUILD)/LICENSE.sqids

# The library holds the Sqids blocklist, so its notice must go wherever the library goes.
$(BUILD)/LICENSE.sqids: src/id/sqids_blocklist.txt
	@mkdir -p $(@D)
	sed -n 's/^# \{0,1\}//p' $< >$@

# PHP looks up every function that it is told of, so each library has a file. An adaptor's continues the core's.
$(BUILD)/idtally.cdef: include/idtally.h $(HEADERS) src/package/cdef.awk
	@mkdir -p $(@D)
	$(CC) -E -Iinclude $< | awk -f src/package/cdef.awk >$@

$(BUILD)/idtally-%.cdef: include/idtally/%.h include/idtally.h $(HEADERS) src/package/cdef.awk
	@mkdir -p $(@D)
	$(CC) -E -Iinclude -imacros include/idtally.h $< | awk -f src/package/cdef.awk >$@

# A fixed date keeps builds reproducible. Change it with the version.
MANUAL_DATE := 2027-01-02
manual = awk -v version=$(VERSION) -v date=$(MANUAL_DATE) $2 -f src/package/roff.awk -f src/package/$1

$(BUILD)/man/idtally.1: docs/command.md src/package/roff.awk src/package/markdown-page.awk
	@mkdir -p $(@D)
	$(call manual,markdown-page.awk) $< >$@

$(BUILD)/man/idtally.3: include/idtally.h $(HEADERS) src/package/roff.awk src/package/header-page.awk
	@mkdir -p $(@D)
	$(call manual,header-page.awk) $< $(HEADERS) >$@

$(BUILD)/man/idtally-%.3: include/idtally/%.h src/package/roff.awk src/package/header-page.awk
	@mkdir -p $(@D)
	$(call manual,header-page.awk,$(if $(filter $*,$(KNOWN_ADAPTORS)),-v adaptor=$*)) $< >$@

# The environment carries the folders, so that their names may hold spaces and quotes.
INSTALL_SETTINGS := DESTDIR PREFIX BINDIR LIBDIR INCLUDEDIR DATADIR MANDIR DOCDIR PKGCONFIGDIR CMAKEDIR \
                    INSTALL LDCONFIG BUILD VERSION SOVERSION ADAPTORS KNOWN_ADAPTORS CORE_LIBS \
                    $(KNOWN_ADAPTORS:%=CLIENT_%) $(ADAPTORS:%=CLIENT_LIBS_%)
$(foreach name,$(INSTALL_SETTINGS),$(eval install uninstall: export IDT_$(name) = $$($(name))))

.PHONY: install uninstall dist
install: all ## install under PREFIX (default /usr/local), staged in DESTDIR
	@src/package/install install

uninstall: ## remove what install put there
	@src/package/install uninstall

dist: ## pack the sources into a reproducible tarball in the build folder
	@mkdir -p $(BUILD)
	@src/package/dist idtally-$(VERSION) $(BUILD)
