# A codec takes a few cycles, and each further line of code that it touches costs one more.
$(BUILD)/obj/static/src/text/%.o $(BUILD)/obj/shared/src/text/%.o: FILE_CFLAGS += -falign-functions=64
$(BUILD)/obj/static/src/id/%.o $(BUILD)/obj/shared/src/id/%.o: FILE_CFLAGS += -falign-functions=64
