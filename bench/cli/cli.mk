COMMAND_CPPFLAGS := -DCOMMAND='"$(abspath $(BUILD))/idtally"'
LINT_CPPFLAGS += $(COMMAND_CPPFLAGS)
$(BUILD)/obj/static/bench/cli/%.o: FILE_CPPFLAGS += $(COMMAND_CPPFLAGS)
$(BENCH_DIR)/cli/bench_command: | $(COMMANDS)
