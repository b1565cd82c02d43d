$(BENCH_DIR)/store/bench_sqlite $(BENCH_DIR)/servers/bench_sql: $(BUILD)/obj/static/bench/store/sql_rows.o
$(BENCH_DIR)/servers/bench_sql: $(patsubst %,$(BUILD)/obj/static/src/adaptors/common/%.o,text url)
