/* idtally: IDs and view counts for busy sites. Each topic's header is its manual; status.h has the rules
 * that they share. A database adaptor has a header and a library of its own, such as <idtally/sqlite.h>
 * and -lidtally-sqlite. */
#ifndef IDTALLY_H
#define IDTALLY_H

#include <idtally/batch.h>
#include <idtally/counter.h>
#include <idtally/custom_store.h>
#include <idtally/dated.h>
#include <idtally/dedupe.h>
#include <idtally/flush.h>
#include <idtally/hashids.h>
#include <idtally/lease.h>
#include <idtally/ranking.h>
#include <idtally/sealed.h>
#include <idtally/sequence.h>
#include <idtally/snowflake.h>
#include <idtally/source.h>
#include <idtally/sqids.h>
#include <idtally/status.h>
#include <idtally/store.h>
#include <idtally/typeid.h>
#include <idtally/ulid.h>
#include <idtally/uuid.h>

#endif
