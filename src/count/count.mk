# An add takes a few dozen instructions, and each further line of code that it touches costs a cycle.
$(BUILD)/obj/static/src/count/%.o $(BUILD)/obj/shared/src/count/%.o: FILE_CFLAGS += -falign-functions=64
