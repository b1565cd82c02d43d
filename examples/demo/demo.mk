DEMO := $(BUILD)/examples/demo/demo

$(DEMO): $(patsubst %.c,$(BUILD)/obj/static/%.o,$(wildcard examples/demo/*.c)) $(BUILD)/libidtally-sqlite.a \
         $(BUILD)/libidtally.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(CLIENT_LIBS_sqlite) $(CORE_LIBS) $(LDLIBS)

# GNU screen sets WINDOW for its own use.
DEMO_WINDOW := $(if $(and $(STY),$(filter environment,$(origin WINDOW))),,$(WINDOW))

# The names reach the shell through the environment, so that it does not interpret them.
.PHONY: demo
demo: $(DEMO) ## mint IDs and count views into SQLite; TRACE=file DB=file WINDOW=seconds replay a log
	@$(if $(DB),,rm -f $(BUILD)/demo.db*)
	@$(DEMO) -d "$${DB:-$(BUILD)/demo.db}" $(if $(TRACE),-t "$$TRACE") $(if $(DEMO_WINDOW),-w "$$WINDOW")
