/* The backlog of src/count/counter_backlog.h, for spin. `make model` checks it.
 *
 * There is one key, whose deltas are 1, -1 or 2, so that a count can come back to a value that it had. A
 * writer may be killed before any store, and the next goes on from what it finds. A reader's sum must be a
 * total that the counter had while it was reading. Each BREAK_ option removes one safeguard.
 */
#define LIMIT 2
#define ADDS 4
#define KILLS 1

short count, delta[LIMIT], sum[LIMIT];
byte folds, moving, used; /* one word */

/* What only the assertions know: the total, and a bit for each value that it has had during the read. */
short total;
int totals_seen;
byte kills;
#define BIT(value) (1 << (value + 2 * ADDS))

#define STEP(action)                                                                                         \
    if                                                                                                       \
    :: atomic { action }                                                                                     \
    :: atomic { kills < KILLS -> kills++; at = 0; goto next }                                                \
    fi

active proctype writers() {
    byte left = ADDS, at;
next:
    if
    :: left == 0 -> goto done
    :: left > 0 && used < LIMIT && !moving ->
        STEP(if :: delta[used] = 1 :: delta[used] = -1 :: delta[used] = 2 fi);
        STEP(total = total + delta[used]; totals_seen = totals_seen | BIT(total); used++; left--)
    :: left > 0 && used > 0 ->
        at = moving;
#ifndef BREAK_RESUME
        if :: at -> STEP(count = sum[at - 1]) :: else fi;
#endif
        do
        :: at < used ->
            STEP(sum[at] = count + delta[at]);
            STEP(moving = at + 1);
            STEP(count = sum[at]; at++)
        :: else -> break
        od;
        STEP(folds++; moving = 0; used = 0; at = 0; assert(count == total))
    fi;
    goto next;
done:
    skip
}

active proctype reader() {
    byte folds_were, moving_was, used_was, i, first;
    short deltas[LIMIT], sums[LIMIT], count_was, result;
    bit holds = 1;
    atomic { totals_seen = BIT(total); folds_were = folds; moving_was = moving; used_was = used }
    do
    :: i < used_was -> deltas[i] = delta[i]; sums[i] = sum[i]; i++
    :: else -> break
    od;
    if
    :: moving_was ->
        atomic { count_was = count; first = (count == sums[moving_was - 1] -> moving_was : moving_was - 1) }
    :: else
    fi;
    result = count;
#ifndef BREAK_MOVING
    holds = !moving_was || count == count_was;
#endif
    atomic {
        holds = holds && folds == folds_were && moving == moving_was;
        do :: first < used_was -> result = result + deltas[first]; first++ :: else -> break od;
        assert(!holds || totals_seen & BIT(result))
    }
}
