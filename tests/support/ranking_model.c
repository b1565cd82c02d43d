#include "support/ranking_model.h"

#include <endian.h>

enum {
    MOST_ON_PAGE = 150
};

ranking_model *ranking_model_open(uint32_t key_kind, uint32_t count) {
    ranking_model *model = calloc(1, sizeof *model + count * sizeof(model_member));
    idt_ranking_options options = {sizeof options, .key_kind = key_kind};
    require(model && idt_ranking_open(&options, &model->ranking) == IDT_OK);
    model->key_kind = key_kind;
    model->count = count;
    for (uint32_t i = 0; i < count; i++)
        model->members[i].number = i;
    return model;
}

void ranking_model_close(ranking_model *model) {
    idt_ranking_close(model->ranking);
    free(model);
}

/* Numbers run from 0 to UINT64_MAX. Text has the empty key, the longest, NULs and prefixes of other keys. */
const model_key *ranking_model_key(const ranking_model *model, uint32_t member) {
    static thread_local model_key key;
    bool text = model->key_kind == IDT_KEY_TEXT, last = member + 1 == model->count;
    key.number = last ? UINT64_MAX : member * (UINT64_MAX / model->count);
    key.length = !text ? 16 : last ? IDT_KEY_MAX : member ? 4 + member % 4 * 7 : 0;
    uint32_t stem = htobe32(text ? member / 4 : member);
    memset(key.bytes, 0, 16);
    memcpy(key.bytes + (text ? 0 : 12), &stem, sizeof stem);
    return &key;
}

static int by_rank(const void *a, const void *b) {
    const model_member *left = a, *right = b;
    if (left->score != right->score)
        return left->score > right->score ? -1 : 1;
    return left->number < right->number ? -1 : 1;
}

typedef struct page {
    uint64_t keys[MOST_ON_PAGE * IDT_KEY_MAX / 8];
    size_t lengths[MOST_ON_PAGE], count;
    int64_t scores[MOST_ON_PAGE];
} page;

static void compare_page(const ranking_model *model, const page *got, const model_member *wanted,
                         size_t count) {
    require(got->count == count);
    const char *bytes = (const char *)got->keys;
    for (size_t i = 0; i < count; i++) {
        const model_key *key = ranking_model_key(model, wanted[i].number);
        require(got->scores[i] == wanted[i].score);
        if (model->key_kind == IDT_KEY_NUMBER) {
            require(got->keys[i] == key->number);
        } else {
            require(got->lengths[i] == key->length && memcmp(bytes, key->bytes, key->length) == 0);
            bytes += key->length;
        }
    }
}

static void compare_pages(const ranking_model *model, const model_member *sorted, size_t size) {
    static thread_local page got;
    bool numbers = model->key_kind == IDT_KEY_NUMBER;
    uint64_t random = size;
    for (size_t offset = 0, limit; offset <= size; offset += limit) {
        limit = 1 + test_random(&random) % MOST_ON_PAGE;
        assert_ok(numbers ? idt_ranking_page(model->ranking, offset, limit, got.keys, got.scores, &got.count)
                          : idt_ranking_page_keys(model->ranking, offset, limit, got.keys, sizeof got.keys,
                                                  got.lengths, got.scores, &got.count));
        compare_page(model, &got, sorted + offset, size - offset < limit ? size - offset : limit);
        if (offset == size)
            break;

        const model_key *key = ranking_model_key(model, sorted[offset].number);
        size_t first = offset, end = offset + 1, start;
        while (end - first < limit && (first || end < size)) /* grow by turns, upwards first */
            first && (end == size || offset - first < end - offset) ? first-- : end++;
        assert_ok(numbers
                      ? idt_ranking_around(model->ranking, key->number, limit, got.keys, got.scores,
                                           &got.count, &start)
                      : idt_ranking_around_key(model->ranking, key->bytes, key->length, limit, got.keys,
                                               sizeof got.keys, got.lengths, got.scores, &got.count, &start));
        assert_int_equal(start, first);
        compare_page(model, &got, sorted + first, end - first);
    }
}

void ranking_model_compare(const ranking_model *model) {
    model_member *sorted = malloc(model->count * sizeof *sorted);
    size_t size = 0, got;
    int64_t score;
    require(sorted);
    for (uint32_t i = 0; i < model->count; i++) {
        const model_key *key = ranking_model_key(model, i);
        if (model->members[i].present)
            sorted[size++] = model->members[i];
        else
            require(RANKING_CALL(model, rank, key, &got) == IDT_ERR_NOT_FOUND);
    }
    qsort(sorted, size, sizeof *sorted, by_rank);
    assert_ok(idt_ranking_size(model->ranking, &got));
    assert_int_equal(got, size);
    for (size_t rank = 0; rank < size; rank++) {
        const model_key *key = ranking_model_key(model, sorted[rank].number);
        require(RANKING_CALL(model, rank, key, &got) == IDT_OK && got == rank);
        require(RANKING_CALL(model, score, key, &score) == IDT_OK && score == sorted[rank].score);
    }
    compare_pages(model, sorted, size);
    free(sorted);
}
