/* The lane, take and commit protocol of src/count/counter.h, for spin. `make model` checks it.
 *
 * Each STEP is one load, store or CAS of the code, and its process may be killed before any of them. There is
 * one key, so a table is one count. Memory is sequentially consistent; TSan checks the orderings.
 *
 * It asserts that nobody writes a table that is stamped or not its own, that a batch is the same each time it
 * is offered, that a read of what waits is right, and that in the end the store has every add once and no
 * table or lock is left over.
 *
 * Set LANES, WRITERS, ADDS, GROWTHS, DRAINERS, ROUNDS, READERS and KILLS. Each BREAK_ option removes one
 * safeguard, to show that the assertions notice.
 */
#define TABLES 4 /* numbered from 1; 0 is none */
#define FREE 0   /* of a lock word or a table's owner; a lane owns as lane + 1 */
#define LIVE 1
#define DEAD 2
#define SPENT 9

byte open[LANES], sealed[LANES], holder[LANES];
bit settled[LANES];
byte count[TABLES + 1], stamp[TABLES + 1], owner[TABLES + 1];
byte drain_lock, committed, published, version;

/* The store, and what only the assertions know. */
byte stored, ledger, added, offered, gone, kills, growths;
bit ending;

#define STEP(action)                                                                                         \
    if                                                                                                       \
    :: atomic { action }                                                                                     \
    :: atomic { kills < KILLS && !ending -> kills++; goto killed }                                           \
    fi

/* A reader needs no more than to tell a changed version from its own. */
#if READERS && !defined(BREAK_VERSION)
#define MOVE_VERSION version = 1
#else
#define MOVE_VERSION skip
#endif

#define FREE_TABLE(table)                                                                                    \
    STEP(MOVE_VERSION);                                                                                      \
    STEP(count[table] = 0; stamp[table] = 0);                                                                \
    STEP(owner[table] = FREE; table = 0)

#define CLAIM(table)                                                                                         \
    STEP(table = 1; do :: table <= TABLES && owner[table] != FREE -> table++ :: else -> break od;            \
         if :: table > TABLES -> table = 0 :: else -> owner[table] = lane + 1; assert(count[table] == 0) fi)

proctype writer() {
    byte left = ADDS, lane, table, fresh;
    do
    :: left == 0 -> goto done
    :: atomic {
           left > 0 && holder[0] == FREE -> lane = 0; holder[0] = LIVE
       }
       goto borrowed
    :: atomic {
           left > 0 && holder[0] != FREE && holder[LANES - 1] == FREE -> lane = LANES - 1; holder[lane] = LIVE
       }
borrowed:
       STEP(table = open[lane]);
       if
       :: table == 0 ->
           STEP(settled[lane] = (sealed[lane] != 0));
           CLAIM(fresh);
           if
           :: fresh -> STEP(open[lane] = fresh; fresh = 0); goto borrowed
           :: else /* refused */
           fi
       :: atomic { table && growths < GROWTHS -> growths++ }
           CLAIM(fresh);
           if
           :: fresh ->
               STEP(count[fresh] = count[table]);
               STEP(if :: open[lane] == table -> open[lane] = fresh; fresh = table :: else fi);
               FREE_TABLE(fresh)
           :: else
           fi;
           goto borrowed
       :: table ->
           STEP(assert(owner[table] == lane + 1 && stamp[table] == 0); count[table]++; added++)
       fi;
       STEP(holder[lane] = FREE; left--; lane = 0; table = 0)
    :: left > 0 && holder[0] != FREE && holder[LANES - 1] != FREE -> left-- /* refused */
    od;
killed:
    holder[lane] = DEAD;
done:
    skip
}

#define EACH_LANE(body) lane = 0; do :: lane < LANES -> body; lane++ :: else -> lane = 0; break od

#define FREE_SPENT                                                                                           \
    do                                                                                                       \
    :: atomic {                                                                                              \
           table = TABLES; do :: table && owner[table] != SPENT -> table-- :: else -> break od               \
       }                                                                                                     \
       if :: table -> FREE_TABLE(table) :: else -> break fi                                                  \
    od

#define SWEEP                                                                                                \
    STEP(swept = committed);                                                                                 \
    EACH_LANE(if                                                                                             \
              :: sealed[lane] && stamp[sealed[lane]] && stamp[sealed[lane]] <= swept ->                      \
                  STEP(owner[sealed[lane]] = SPENT);                                                         \
                  STEP(MOVE_VERSION);                                                                        \
                  STEP(sealed[lane] = 0; settled[lane] = 0)                                                  \
              :: else                                                                                        \
              fi);                                                                                           \
    swept = 0;                                                                                               \
    FREE_SPENT

#define RECOVER_LANE                                                                                         \
    if                                                                                                       \
    :: atomic { holder[lane] == DEAD -> holder[lane] = LIVE; holding = lane + 1 }                            \
        STEP(table = TABLES;                                                                                 \
             do                                                                                              \
             :: table ->                                                                                     \
                 if                                                                                          \
                 :: owner[table] == lane + 1 && open[lane] != table && sealed[lane] != table ->              \
                     owner[table] = SPENT                                                                    \
                 :: else                                                                                     \
                 fi;                                                                                         \
                 table--                                                                                     \
             :: else -> break                                                                                \
             od);                                                                                            \
        STEP(holder[lane] = FREE; holding = 0)                                                               \
    :: else                                                                                                  \
    fi

#ifdef BREAK_SETTLING
#define IS_SETTLED true
#else
#define IS_SETTLED (stamp[sealed[lane]] == number || settled[lane] || holder[lane] == FREE)
#endif

proctype drainer(byte rounds) {
    byte lane, table, number, sum, swept, holding;
    bit locked, in_flight, stamped;
    do
    :: rounds == 0 -> goto done
    :: atomic { rounds > 0 && drain_lock != LIVE -> drain_lock = LIVE; locked = 1; rounds-- }
       STEP(number = committed + 1);
       STEP(in_flight = published == number);
       if :: !in_flight -> SWEEP :: else fi;
       EACH_LANE(RECOVER_LANE);
#ifdef BREAK_REOFFER
       in_flight = 0;
#endif
       if
       :: !in_flight ->
           EACH_LANE(STEP(if
                          :: open[lane] && !sealed[lane] ->
                              sealed[lane] = open[lane]; open[lane] = 0; settled[lane] = 0
                          :: else
                          fi));
           EACH_LANE(if
                     :: sealed[lane] && IS_SETTLED -> STEP(stamp[sealed[lane]] = number; stamped = 1)
                     :: else /* out of patience */
                     fi)
       :: else
       fi;
       atomic {
           EACH_LANE(sum = sum + (sealed[lane] && stamp[sealed[lane]] == number -> count[sealed[lane]] : 0))
       }
       if
       :: sum ->
           STEP(assert(published != number || offered == sum); published = number; offered = sum);
           STEP(drain_lock = FREE; locked = 0);
           STEP(if :: ledger < number -> ledger = number; stored = stored + sum :: else fi);
           STEP(if :: committed == number - 1 -> committed = number; gone = gone + sum :: else fi);
           if
           :: atomic { drain_lock != LIVE -> drain_lock = LIVE; locked = 1 }
           :: else /* the next take sweeps */
           fi
       :: else ->
           assert(!in_flight);
           STEP(if :: stamped -> committed = number :: else fi)
       fi;
       atomic { number = 0; sum = 0; in_flight = 0; stamped = 0 }
       if :: locked -> SWEEP; STEP(drain_lock = FREE; locked = 0) :: else fi
    od;
killed:
    atomic {
        if :: locked -> drain_lock = DEAD :: else fi;
        if :: holding -> holder[holding - 1] = DEAD :: else fi
    }
done:
    skip
}

proctype reader() {
    byte added_before, gone_then, seen, sum, lane, first, second;
    atomic { version = 0; added_before = added }
    atomic { seen = committed; gone_then = gone }
    EACH_LANE(atomic { first = open[lane]; second = sealed[lane] }
              atomic { sum = sum + count[first]; first = 0 }
              if
              :: second && (stamp[second] == 0 || stamp[second] > seen) -> sum = sum + count[second]
              :: else
              fi;
              second = 0);
    assert(version || (added_before <= sum + gone_then && sum + gone_then <= added))
}

init {
    byte i;
    atomic {
        do :: i < WRITERS -> run writer(); i++ :: else -> i = 0; break od;
        do :: i < DRAINERS -> run drainer(ROUNDS); i++ :: else -> i = 0; break od;
        if :: READERS -> run reader() :: else fi
    }
    /* A flush takes a batch in flight, one that was begun, and a new one, at most. */
    atomic { _nr_pr == 1 -> ending = 1; run drainer(3) }
    atomic {
        _nr_pr == 1 -> assert(stored == added && drain_lock == FREE);
        for (i : 1 .. TABLES) { assert(owner[i] == FREE) }
        for (i : 0 .. LANES - 1) { assert(holder[i] == FREE) }
    }
}
