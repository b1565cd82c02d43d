# SIMDe passes wide vectors between its own inline functions, and rotates by shifting as far as 64 bits.
$(BUILD)/obj/static/tests/text/test_avx512_emulated.o: override CFLAGS += -Wno-psabi -fno-sanitize=shift
