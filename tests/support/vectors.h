/* Reads the public test vectors: tab-separated files with a header line, in the folder IDT_VECTORS. */
#ifndef IDT_TEST_VECTORS_H
#define IDT_TEST_VECTORS_H

#include <stddef.h>
#include <stdint.h>

typedef struct vector_row vector_row;

/* Calls `check` for each row of the file `name`, and fails if there is none. Skips the test if IDT_VECTORS is
 * not set. */
void vectors_each(const char *name, void (*check)(const vector_row *row));

/* The row's field in that column, percent-decoded. */
const char *vector_text(const vector_row *row, const char *column);
uint64_t vector_number(const vector_row *row, const char *column);

#endif
