/* What each address does. Under /api, the same addresses answer in JSON. */
#ifndef BOARD_ROUTES_H
#define BOARD_ROUTES_H

#include "http.h"

void routes_answer(http_exchange *exchange);

#endif
