# These programs run the command.
$(filter $(BUILD)/tests/cli/%,$(TESTS)) $(BUILD)/tests/servers/test_command: | $(COMMANDS)
