// idtally for Node.js, through koffi. 64-bit numbers come back as BigInt, and go in as BigInt or safe integers.
'use strict';

const koffi = require('koffi');

// The SQLite adaptor brings the core with it.
const library = koffi.load('libidtally-sqlite.so.0');
const lastError = library.func('const char *idt_last_error()');

/** A failed call. `status` is one of IDT_ERR_* in <idtally/status.h>. */
class IdtallyError extends Error {
    /** @param {number} status */
    constructor(status) {
        super(lastError());
        this.name = 'IdtallyError';
        this.status = status;
    }
}

/** @param {number | undefined} status */
function check(status) {
    if (status) throw new IdtallyError(status);
}

const BATCH = 'size_t count, char separator, void *text, size_t capacity, void *length';
const c = {
    uuid4: library.func('int idt_uuid4_text(void *text)'),
    uuid7: library.func('int idt_uuid7_text(void *text)'),
    ulid: library.func('int idt_ulid_text(void *text)'),
    typeid: library.func('int idt_typeid(const char *prefix, void *text)'),
    uuid7Many: library.func(`int idt_uuid7_text_many(${BATCH})`),
    ulidMany: library.func(`int idt_ulid_text_many(${BATCH})`),
    typeidMany: library.func(`int idt_typeid_many(const char *prefix, ${BATCH})`),
    snowflakeOpen: opener('idt_snowflake_open', ['uint32_t'], { path: 'str' }),
    snowflakeNext: library.func('int idt_snowflake_next(void *generator, void *id)'),
    snowflakeClose: library.func('void idt_snowflake_close(void *generator)'),
    sqidsOpen: opener('idt_sqids_open', [], { alphabet: 'str', blocklist: 'void *', minLength: 'uint32_t' }),
    sqidsCapacity: library.func('size_t idt_sqids_capacity(void *sqids, size_t count)'),
    sqidsEncode: library.func(
        'int idt_sqids_encode_one(void *sqids, uint64_t, void *text, size_t, void *length)',
    ),
    sqidsEncodeMany: library.func(`int idt_sqids_encode_many(void *sqids, void *numbers, ${BATCH})`),
    sqidsDecode: library.func(
        'int idt_sqids_decode_one(void *sqids, const char *text, size_t, void *number)',
    ),
    sqidsClose: library.func('void idt_sqids_close(void *sqids)'),
    sqliteOpen: opener('idt_sqlite_open', ['str'], { name: 'str' }),
    storeClose: library.func('void idt_store_close(void *store)'),
    counterOpen: opener('idt_counter_open', [], { path: 'str' }),
    counterAdd: library.func('int idt_counter_add(void *counter, uint64_t key, int64_t delta)'),
    counterFlush: library.func('int idt_counter_flush(void *counter, void *store)'),
    counterTotals: library.func(
        'int idt_counter_totals(void *counter, void *store, void *keys, size_t, void *)',
    ),
    counterClose: library.func('int idt_counter_close(void *counter)'),
    flusherStart: opener('idt_flusher_start', ['void *', 'void *'], { intervalMs: 'uint32_t' }),
    flusherStop: library.func('int idt_flusher_stop(void *flusher)'),
};

/**
 * Declares a call that ends in options and a new handle. The options' size tells the library how many of
 * their fields we know.
 * @param {string} name
 * @param {string[]} leading the types of the arguments before the options
 * @param {Record<string, string>} fields
 * @returns {(options: object, ...leading: unknown[]) => bigint}
 */
function opener(name, leading, fields) {
    const type = koffi.struct({ size: 'size_t', ...fields });
    const call = library.func(name, 'int', [...leading, koffi.pointer(type), 'void *']);
    return (options, ...values) => {
        check(call(...values, { size: koffi.sizeof(type), ...options }, word));
        return word[0];
    };
}

// Calls are synchronous, and each worker thread loads its own copy of this module, so these can be shared.
const text = Buffer.alloc(256);
const word = new BigUint64Array(1);

/**
 * koffi would wrap a number that does not fit, without a word.
 * @param {number | bigint} value
 * @param {number} bits
 * @param {(bits: number, value: bigint) => bigint} wrap
 */
function integer(value, bits = 64, wrap = BigInt.asUintN) {
    const exact = typeof value === 'bigint' || Number.isSafeInteger(value);
    if (exact && ((value >= 0 && value < 2 ** 31) || wrap(bits, BigInt(value)) === BigInt(value)))
        return value;
    throw new RangeError(`${value} is not an exact integer in range`);
}

/**
 * C would stop at a NUL.
 * @param {string | null} value
 */
function string(value) {
    if (value === null || (typeof value === 'string' && !value.includes('\0'))) return value;
    throw new TypeError('expected text without a NUL');
}

/**
 * @param {number} status
 * @param {number} length
 */
function written(status, length) {
    check(status);
    return text.toString('latin1', 0, length);
}

/**
 * @param {(...values: unknown[]) => number} call
 * @param {unknown[]} leading
 * @param {number} count
 * @param {number} size the most bytes of one ID, with its separator
 */
function batch(call, leading, count, size) {
    if (integer(count, 32) === 0) return [];
    const texts = Buffer.allocUnsafe(count * size);
    check(call(...leading, count, 0, texts, texts.length, word));
    return texts.toString('latin1', 0, Number(word[0])).split('\0');
}

const uuid4 = () => written(c.uuid4(text), 36);
const uuid7 = () => written(c.uuid7(text), 36);
const ulid = () => written(c.ulid(text), 26);
/** @param {string} prefix */
const typeid = (prefix) => written(c.typeid(string(prefix), text), prefix ? prefix.length + 27 : 26);

/** @param {number} count */
const uuid7Many = (count) => batch(c.uuid7Many, [], count, 37);
/** @param {number} count */
const ulidMany = (count) => batch(c.ulidMany, [], count, 27);
/** @type {(prefix: string, count: number) => string[]} */
const typeidMany = (prefix, count) => batch(c.typeidMany, [string(prefix)], count, prefix.length + 28);

/** Once it is closed, the library gets NULL and refuses the call. */
class Handle {
    #close;

    /**
     * @param {bigint} handle
     * @param {(handle: bigint) => number | undefined} close
     */
    constructor(handle, close) {
        /** @type {bigint | null} */
        this.handle = handle;
        this.#close = close;
    }

    close() {
        const handle = this.handle;
        this.handle = null;
        if (handle) check(this.#close(handle));
    }

    [Symbol.dispose]() {
        this.close();
    }
}

class Snowflake extends Handle {
    /**
     * @param {number} worker this host's number
     * @param {string | null} path a state file that survives a reboot
     */
    constructor(worker, path = null) {
        super(c.snowflakeOpen({ path: string(path) }, integer(worker, 32)), c.snowflakeClose);
    }

    next() {
        check(c.snowflakeNext(this.handle, word));
        return word[0];
    }
}

class Sqids extends Handle {
    /** @param {{ alphabet?: string | null, minLength?: number }} options */
    constructor({ alphabet = null, minLength = 0 } = {}) {
        const options = { alphabet: string(alphabet), blocklist: null, minLength: integer(minLength, 32) };
        super(c.sqidsOpen(options), c.sqidsClose);
    }

    /** @param {number | bigint} number */
    encode(number) {
        return written(c.sqidsEncode(this.handle, integer(number), text, text.length, word), Number(word[0]));
    }

    /** @param {(number | bigint)[]} numbers */
    encodeMany(numbers) {
        const values = new BigUint64Array(numbers.length);
        numbers.forEach((number, i) => (values[i] = BigInt(integer(number))));
        return batch(
            c.sqidsEncodeMany,
            [this.handle, values],
            values.length,
            c.sqidsCapacity(this.handle, 1),
        );
    }

    /**
     * Accepts only what `encode` gives.
     * @param {string} id
     */
    decode(id) {
        check(c.sqidsDecode(this.handle, id, Buffer.byteLength(id), word));
        return word[0];
    }
}

class SqliteStore extends Handle {
    /**
     * @param {string} path
     * @param {string} name the totals go into the table idtally_<name>
     */
    constructor(path, name = 'views') {
        super(c.sqliteOpen({ name: string(name) }, string(path)), c.storeClose);
    }
}

class Counter extends Handle {
    /** @param {string | null} path a file that other processes share, and whose counts survive kill -9 */
    constructor(path = null) {
        super(c.counterOpen({ path: string(path) }), c.counterClose);
    }

    /**
     * @param {number | bigint} key
     * @param {number | bigint} delta
     */
    add(key, delta = 1) {
        check(c.counterAdd(this.handle, integer(key), integer(delta, 64, BigInt.asIntN)));
    }

    /**
     * Blocks the event loop while it writes; a server starts a Flusher instead.
     * @param {SqliteStore} store
     */
    flush(store) {
        check(c.counterFlush(this.handle, store.handle));
    }

    /**
     * Stored plus waiting.
     * @param {SqliteStore} store
     * @param {number | bigint} key
     */
    total(store, key) {
        check(c.counterTotals(this.handle, store.handle, BigUint64Array.of(BigInt(integer(key))), 1, word));
        return BigInt.asIntN(64, word[0]);
    }
}

/** A C thread that flushes on time and once more on close. Close it before its counter and store. */
class Flusher extends Handle {
    /**
     * @param {Counter} counter
     * @param {SqliteStore} store
     */
    constructor(counter, store, intervalMs = 0) {
        const options = { intervalMs: integer(intervalMs, 32) };
        super(c.flusherStart(options, counter.handle, store.handle), c.flusherStop);
    }
}

module.exports = {
    IdtallyError,
    uuid4,
    uuid7,
    ulid,
    typeid,
    uuid7Many,
    ulidMany,
    typeidMany,
    Snowflake,
    Sqids,
    SqliteStore,
    Counter,
    Flusher,
};
