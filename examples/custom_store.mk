# The example checks its own totals, so the tests of custom stores run it.

$(BUILD)/examples/custom_store: $(BUILD)/obj/static/examples/custom_store.o $(BUILD)/libidtally.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(CORE_LIBS) $(LDLIBS)

.PHONY: example-store
example-store: $(BUILD)/examples/custom_store ## build and run the example of a custom store
	@$(RUNNER) $<

test: $(if $(call only,custom_store),example-store)
