/* The careful way into the user's table: look at the rows first, reject the deltas that have no row or would
 * not fit, and add up those whose keys the table takes for one ("a" and "A"), since a joined UPDATE would
 * apply only one of them. */
#ifndef IDT_ADAPTORS_SURVEY_H
#define IDT_ADAPTORS_SURVEY_H

#include "adaptors/sql/sql.h"

typedef struct sql_survey {
    sql_rows update, no_row, out_of_range;
    uint64_t rows_to_match; /* by the update */
    void *memory;           /* free it, also after a failure */
} sql_survey;

int idti_sql_survey(sql_connection *connection, const sql_rows *rows, sql_survey *survey);

#endif
