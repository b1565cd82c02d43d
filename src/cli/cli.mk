# The idtally command, and the program that it runs for flush and relay. Both hold the archives, so they work
# from any folder with no library path.

COMMANDS := $(BUILD)/idtally $(BUILD)/idtally-stores
command_objects = $(patsubst %.c,$(BUILD)/obj/static/%.o,$(sort $1))

# Without -Isrc, only the public headers are in reach.
$(BUILD)/obj/static/src/cli/%.o: ALL_CPPFLAGS = $(PUBLIC_CPPFLAGS) $(ADAPTOR_CPPFLAGS) $(CPPFLAGS)

$(BUILD)/idtally: $(call command_objects,$(wildcard src/cli/*.c)) $(BUILD)/libidtally.a
	$(LINK) -o $@ $^ $(CORE_LIBS) $(LDLIBS)

$(BUILD)/idtally-stores: $(call command_objects,src/cli/cli.c src/cli/input.c $(wildcard src/cli/stores/*.c)) \
                         $(ARCHIVES)
	$(LINK) -o $@ $^ $(STATIC_LIBS) $(LDLIBS)

all: $(COMMANDS)
