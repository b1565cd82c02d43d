# The default blocklist of Sqids, as C strings.

GENERATED += $(BUILD)/generated/sqids_blocklist.inc

$(BUILD)/generated/sqids_blocklist.inc: src/id/sqids_blocklist.txt
	@mkdir -p $(@D)
	sed -n 's/^\([a-z0-9]\{1,\}\)[[:space:]]*$$/"\1",/p' $< >$@

$(BUILD)/obj/static/src/id/blocklist.o $(BUILD)/obj/shared/src/id/blocklist.o \
    $(BUILD)/obj/static/tests/id/test_sqids.o: $(BUILD)/generated/sqids_blocklist.inc
