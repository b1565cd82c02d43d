# Three experiments against throw-away servers; docs/experiments.md describes them.
# PIECES='a b' runs some pieces, SMALL=1 only checks results, and RECORD=1 puts the figures into that page.

EXPERIMENTS := views pages inserts
EXPERIMENT_OBJECTS := $(BUILD)/obj/static/bench/experiments
EXPERIMENT_COMMON := $(EXPERIMENT_OBJECTS)/server.o $(BUILD)/obj/static/examples/board/url.o $(BENCH_HARNESS)

$(EXPERIMENT_OBJECTS)/%.o: FILE_CPPFLAGS += $(BOARD_CPPFLAGS) $(shell $(PKG_CONFIG) --cflags libpq)

$(BUILD)/experiments/views: $(EXPERIMENT_OBJECTS)/views.o $(EXPERIMENT_OBJECTS)/views_methods.o \
    $(BUILD)/libidtally-mysql.so
$(BUILD)/experiments/inserts: $(EXPERIMENT_OBJECTS)/inserts.o
$(BUILD)/experiments/board: $(EXPERIMENT_OBJECTS)/ranking_elsewhere.o \
    $(patsubst %.c,$(BUILD)/obj/static/%.o,$(filter-out %/ranking.c,$(wildcard examples/board/*.c))) \
    $(BUILD)/libidtally-mysql.so $(BUILD)/libidtally-sqlite.so

$(addprefix $(BUILD)/experiments/,views inserts board): $(EXPERIMENT_COMMON) $(BUILD)/libidtally.so
	@mkdir -p $(@D)
	$(LINK) -o $@ $(filter %.o,$^) $(filter %.so,$^) $(BOARD_LIBS) $(shell $(PKG_CONFIG) --libs libpq) -lm

.PHONY: experiment-packages $(EXPERIMENTS:%=experiment-%) $(EXPERIMENTS:%=build-experiment-%)
experiment-packages: board-packages
	@.ci/need libpq-dev postgresql mariadb-server redis-server openssl procps python3

build-experiment-views: $(BUILD)/experiments/views
build-experiment-pages: $(BUILD)/experiments/board board-build
build-experiment-inserts: $(BUILD)/experiments/inserts

experiment-views: ## count views of hot posts in SQL, Redis and idtally (minutes)
experiment-pages: ## serve a ranking page from SQL, Redis and idtally (minutes)
experiment-inserts: ## insert 5M rows under each kind of key (minutes)
$(EXPERIMENTS:%=experiment-%): experiment-%: experiment-packages
	@$(MAKE) build-experiment-$*
	@python3 bench/experiments/run.py $* $(PIECES) --build $(BUILD) $(if $(SMALL),--small) $(if $(RECORD),--record)
