'use strict';

const assert = require('node:assert/strict');
const crypto = require('node:crypto');
const { once } = require('node:events');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const test = require('node:test');
const { spawnSync } = require('node:child_process');
const { Worker } = require('node:worker_threads');

const idtally = require('./idtally');

const LARGEST = 2n ** 64n - 1n;
const binding = JSON.stringify(require.resolve('./idtally'));

test('generated IDs have their form and rise', () => {
    assert.match(idtally.uuid4(), /^[0-9a-f-]{14}4[0-9a-f-]{21}$/);
    for (const [form, ids] of [
        [/^[0-9a-f-]{14}7[0-9a-f-]{21}$/, [idtally.uuid7(), ...idtally.uuid7Many(999), idtally.uuid7()]],
        [/^[0-9A-Z]{26}$/, [idtally.ulid(), ...idtally.ulidMany(999), idtally.ulid()]],
        [/^a_[0-9a-z]{26}$/, [idtally.typeid('a'), ...idtally.typeidMany('a', 999), idtally.typeid('a')]],
        [/^[0-9a-z]{26}$/, [idtally.typeid(''), ...idtally.typeidMany('', 1000)]],
    ]) {
        assert.equal(ids.length, 1001);
        assert.ok(ids.every((id, i) => form.test(id) && (i === 0 || ids[i - 1] < id)));
    }
    assert.deepEqual(idtally.uuid7Many(0), []);
});

test('64-bit numbers stay exact', () => {
    const snowflake = new idtally.Snowflake(1002);
    const [first, second] = [snowflake.next(), snowflake.next()];
    assert.ok(2n ** 53n < first && first < second && ((second >> 12n) & 1023n) === 1002n);
    snowflake.close();

    const sqids = new idtally.Sqids();
    assert.deepEqual(sqids.encodeMany([0, LARGEST]), ['bM', sqids.encode(LARGEST)]);
    assert.equal(sqids.decode('eIkvoXH40Lmd'), LARGEST);
    for (const inexact of [-1, 1.5, 2 ** 53, LARGEST + 1n, '1'])
        assert.throws(() => sqids.encode(inexact), RangeError);
    sqids.close();
    assert.match(new idtally.Sqids({ alphabet: 'abc', minLength: 255 }).encode(1), /^[abc]{255}$/);
});

test('failures are exceptions', () => {
    assert.throws(() => new idtally.Snowflake(1024), { name: 'IdtallyError', status: -4, message: /1024/ });
    assert.throws(() => new idtally.Snowflake(2 ** 32), RangeError);
    assert.throws(() => idtally.typeid('Post'), /prefix/);
    assert.throws(() => idtally.typeid('a\0b'), TypeError);
    const sqids = new idtally.Sqids();
    for (const id of ['86Rf07', 'Uk\0', 'Uké', '']) assert.throws(() => sqids.decode(id), { status: -2 });
    sqids.close();
    sqids.close();
    assert.throws(() => sqids.encode(1), /NULL/);
});

test('views reach SQLite', (context) => {
    const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'idtally-'));
    context.after(() => fs.rmSync(folder, { recursive: true }));
    using store = new idtally.SqliteStore(path.join(folder, 'views.db'));
    const counter = new idtally.Counter(path.join(folder, 'views.counter'));
    counter.add(LARGEST, 2n ** 62n);
    counter.flush(store);
    {
        using flusher = new idtally.Flusher(counter, store, 60000);
        counter.add(LARGEST);
        counter.add(7, -2);
    }
    counter.close();

    const empty = new idtally.Counter();
    const totals = [LARGEST, LARGEST - 1n, 7].map((key) => empty.total(store, key));
    assert.deepEqual(totals, [2n ** 62n + 1n, 0n, -2n]);
    empty.add(1);
    assert.throws(() => empty.close(), { status: -18 });
});

// Node exports its bundled OpenSSL, which then serves idtally too. A context made by one copy of OpenSSL must
// never reach the other.
test('every OpenSSL call of the library goes to one copy', () => {
    const { stderr: trace } = spawnSync(process.execPath, ['-e', `require(${binding})`], {
        env: { ...process.env, LD_DEBUG: 'bindings' },
        encoding: 'latin1',
        maxBuffer: 2 ** 28,
    });
    const bindings = [...trace.matchAll(/file \S*libidtally\S* .* to (\S+) .*symbol `\w+' \[OPENSSL/g)];
    assert.ok(bindings.length > 5);
    assert.equal(new Set(bindings.map((match) => match[1])).size, 1);
});

test("worker threads make IDs while they use Node's own crypto", async () => {
    const source = `
        const idtally = require(${binding}), crypto = require('node:crypto');
        const ids = Array.from({ length: 200 }, () => {
            crypto.createHash('sha256').update(crypto.randomBytes(64)).digest();
            idtally.uuid7Many(1000); // enough to make the library key its generator again
            return idtally.uuid4();
        });
        require('node:worker_threads').parentPort.postMessage(ids);`;
    const made = await Promise.all(
        Array.from({ length: 4 }, async () => {
            const worker = new Worker(source, { eval: true });
            const [[ids], [status]] = await Promise.all([once(worker, 'message'), once(worker, 'exit')]);
            assert.equal(status, 0);
            return ids;
        }),
    );
    assert.equal(new Set(made.flat()).size, 800);
    const { publicKey, privateKey } = crypto.generateKeyPairSync('ed25519');
    const id = Buffer.from(idtally.uuid7());
    assert.ok(crypto.verify(null, id, publicKey, crypto.sign(null, id, privateKey)));
});
