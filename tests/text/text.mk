# SIMDe passes wide vectors between its own inline functions.
$(BUILD)/obj/static/tests/text/test_avx512_emulated.o: FILE_CFLAGS += -Wno-psabi
