/* A ranking beside a plain array of what it should hold. Members are numbered; their keys, of any kind,
 * ascend with the number. */
#ifndef IDT_TEST_RANKING_MODEL_H
#define IDT_TEST_RANKING_MODEL_H

#include <idtally/ranking.h>

#include "support/test.h"

typedef struct model_key {
    uint64_t number;
    size_t length; /* of `bytes`, for UUID and text keys */
    uint8_t bytes[IDT_KEY_MAX];
} model_key;

typedef struct model_member {
    int64_t score;
    uint32_t number;
    bool present;
} model_member;

typedef struct ranking_model {
    idt_ranking *ranking;
    uint32_t key_kind, count;
    model_member members[];
} ranking_model;

ranking_model *ranking_model_open(uint32_t key_kind, uint32_t count);
void ranking_model_close(ranking_model *model);

/* Valid until this thread asks for another. */
const model_key *ranking_model_key(const ranking_model *model, uint32_t member);

/* Calls idt_ranking_<call> or its _key twin. */
#define RANKING_CALL(model, call, key, ...)                                                                  \
    ((model)->key_kind == IDT_KEY_NUMBER                                                                     \
         ? idt_ranking_##call((model)->ranking, (key)->number __VA_OPT__(, ) __VA_ARGS__)                    \
         : idt_ranking_##call##_key((model)->ranking, (key)->bytes,                                          \
                                    (key)->length __VA_OPT__(, ) __VA_ARGS__))

/* Sorts the model, and compares the size, every page and every member's score and rank. */
void ranking_model_compare(const ranking_model *model);

#endif
