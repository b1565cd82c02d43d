#include "support/vectors.h"

#include "support/test.h"

enum {
    MOST_COLUMNS = 16,
    LONGEST_LINE = 16384
};

typedef struct vector_line {
    char text[LONGEST_LINE];
    char *fields[MOST_COLUMNS];
    size_t count;
} vector_line;

struct vector_row {
    vector_line header, values;
};

static char *percent_decode(char *field) {
    char *out = field;
    for (const char *in = field; *in; out++) {
        bool escaped = in[0] == '%' && in[1] && in[2];
        *out = (char)(escaped ? strtol((char[]){in[1], in[2], '\0'}, NULL, 16) : *in);
        in += escaped ? 3 : 1;
    }
    *out = '\0';
    return field;
}

static bool read_line(FILE *file, vector_line *line) {
    if (!fgets(line->text, sizeof line->text, file))
        return false;
    strsep(&(char *){line->text}, "\r\n");
    line->count = 0;
    for (char *rest = line->text; rest; line->count++) {
        require(line->count < MOST_COLUMNS);
        line->fields[line->count] = percent_decode(strsep(&rest, "\t"));
    }
    return true;
}

void vectors_each(const char *name, void (*check)(const vector_row *row)) {
    static vector_row row;
    const char *folder = getenv("IDT_VECTORS");
    if (!folder) {
        skip();
        return;
    }
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    require(file && read_line(file, &row.header));
    size_t rows = 0;
    for (; read_line(file, &row.values); rows++) {
        assert_int_equal(row.values.count, row.header.count);
        check(&row);
    }
    fclose(file);
    assert_true(rows > 0);
}

const char *vector_text(const vector_row *row, const char *column) {
    for (size_t i = 0; i < row->header.count; i++)
        if (strcmp(row->header.fields[i], column) == 0)
            return row->values.fields[i];
    test_abort("the file has this column", __FILE__, __LINE__);
}

uint64_t vector_number(const vector_row *row, const char *column) {
    return strtoull(vector_text(row, column), NULL, 10);
}
