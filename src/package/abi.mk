# The interface that programs built against the last release rely on, kept in src/package/abi.

ABI_BASELINE := src/package/abi
ABI_BUILD := $(BUILD)/abi
ABI_DUMPS := $(LIBRARIES:%=$(ABI_BUILD)/lib%.abi) $(ABI_BUILD)/constants

.PHONY: abi-check abi-baseline abi-dumps
abi-check: abi-dumps ## fail if the libraries would break a program built against the ABI baseline
	@for dump in $(notdir $(wildcard $(LIBRARIES:%=$(ABI_BASELINE)/lib%.abi))); do \
	    awk -f src/package/abi-growth.awk $(ABI_BASELINE)/$$dump $(ABI_BUILD)/$$dump >$(ABI_BUILD)/trimmed && \
	    abidiff --no-added-syms $(ABI_BASELINE)/$$dump $(ABI_BUILD)/trimmed >$(ABI_BUILD)/report || \
	        { cat $(ABI_BUILD)/report; exit 1; }; \
	done
	@! grep -vxFf $(ABI_BUILD)/constants $(ABI_BASELINE)/constants || { echo 'These constants changed.'; exit 1; }
	@echo 'ok    ABI of $(LIBRARIES)'

abi-baseline: abi-dumps ## renew the ABI baseline, at a release
	cp $(ABI_DUMPS) $(ABI_BASELINE)

abi-dumps:
	@.ci/need abigail-tools
	@$(MAKE) BUILD=$(ABI_BUILD) CFLAGS='-O0 -g' $(ABI_DUMPS)

$(BUILD)/%.abi: $(BUILD)/%.so src/package/private.abignore
	abidw --suppressions src/package/private.abignore --exported-interfaces-only --drop-undefined-syms \
	    --no-corpus-path --no-comp-dir-path --no-show-locs --no-elf-needed --no-architecture \
	    --no-parameter-names --type-id-style hash --out-file $@ $<

# The constants belong to no type, so abidw does not see them.
$(BUILD)/constants: $(wildcard include/idtally/*.h)
	grep -Eoh 'IDT_[A-Z0-9_]+ = [^,/]*[^,/ ]' $^ | LC_ALL=C sort >$@
