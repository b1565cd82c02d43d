# The bulletin board. It sees only the public headers, and links the shared libraries.

BOARD := $(BUILD)/examples/board/board
BOARD_OBJECTS := $(patsubst %.c,$(BUILD)/obj/static/%.o,$(wildcard examples/board/*.c))
BOARD_PACKAGES := libmicrohttpd jansson sqlite3 libmariadb hiredis
BOARD_CPPFLAGS = $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(BOARD_PACKAGES)))
BOARD_LIBRARIES := $(addprefix $(BUILD)/libidtally,-sqlite.so -mysql.so .so)
BOARD_LIBS = -Wl,-rpath,$(abspath $(BUILD)) $(shell $(PKG_CONFIG) --libs $(BOARD_PACKAGES)) $(LDLIBS)
PORT ?= 8080

$(BOARD_OBJECTS): ALL_CPPFLAGS = $(PUBLIC_CPPFLAGS) $(BOARD_CPPFLAGS) $(CPPFLAGS)

$(BOARD): $(BOARD_OBJECTS) $(BOARD_LIBRARIES)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(BOARD_LIBS)

.PHONY: board board-packages board-build test-board
board-packages:
	@.ci/need libmicrohttpd-dev libjansson-dev libmariadb-dev libhiredis-dev

# A second make, which finds the packages that the first has installed.
board: board-packages ## run the example bulletin board on http://127.0.0.1:8080 (PORT=, BOARD_MYSQL=, BOARD_REDIS=)
	@$(MAKE) board-build
	@$(BOARD) --port $(PORT) $(BUILD)/board-data

board-build: $(BOARD)

test-board: $(BOARD) ## test the board over HTTP and in Chromium, on throw-away servers
	@BOARD=$(BOARD) $(SERVERS_COMMAND) run $(filter mariadb mysql redis,$(SERVERS)) -- \
	    python3 -m unittest discover --start-directory tests/board $(if $(ONLY),-k $(ONLY))

$(foreach check,tidy strict,$(patsubst %,$(BUILD)/lint/%.$(check), \
    $(wildcard examples/board/*.c bench/experiments/*.c))): | board-packages
