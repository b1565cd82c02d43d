// Writes random cases, with the answers of the npm packages, into the folder given.
'use strict';

const crypto = require('node:crypto');
const fs = require('node:fs');
const path = require('node:path');

const Hashids = require('hashids/cjs');
const { default: Sqids, defaultOptions } = require('sqids');
const { TypeID } = require('typeid-js');
const ulid = require('ulid');

const CASES = 5000;
const seed = crypto
    .createHash('sha256')
    .update(process.env.IDT_TEST_SEED ?? '')
    .digest();
const stream = crypto.createCipheriv('aes-256-ctr', seed, Buffer.alloc(16));

const bytes = (count) => stream.update(Buffer.alloc(count));
const below = (limit) => bytes(6).readUIntBE(0, 6) % limit;
const pick = (items) => items[below(items.length)];
const list = (count, make) => Array.from({ length: count }, make);
const word = (length, characters) => list(length, () => pick(characters)).join('');
const number = (mostBits) => BigInt.asUintN(1 + below(mostBits), bytes(8).readBigUInt64BE());
const howMany = () => pick([1, 1, 1, 2, 3, 1 + below(80)]);

const ASCII = list(127, (_, i) => String.fromCharCode(i + 1));
const WIDE = [...'éßжλ€한소금😀🧂🥰'];

function someOf(characters, fewest) {
    const rest = [...characters];
    return list(fewest + below(rest.length - fewest + 1), () => rest.splice(below(rest.length), 1)).join('');
}

/** Replaces, inserts or drops one character. */
function damage(text, characters) {
    const parts = [...text];
    parts.splice(below(parts.length + 1), below(2), word(below(2), characters));
    return parts.join('');
}

function attempt(action) {
    try {
        return action();
    } catch {
        return undefined;
    }
}

function* sqidsCases() {
    const alphabet = pick([defaultOptions.alphabet, '0123456789abcdef', 'aAbB1', someOf(ASCII, 3)]);
    const letters = [...alphabet].filter((character) => character !== ',');
    const words = below(2) ? undefined : list(below(12), () => word(2 + below(4), letters));
    const minLength = pick([0, 0, below(12), below(256)]);
    const sqids = new Sqids({ alphabet, minLength, blocklist: words && new Set(words) });
    const options = { alphabet, min_length: minLength, blocklist: words ?? '@default' };

    const numbers = list(howMany(), () => Number(number(53)));
    const id = attempt(() => sqids.encode(numbers));
    yield { ...options, numbers, id: id ?? '', kind: id ? 'both' : 'encode_error' };

    // Reading a blocked word gives numbers whose first ID is often that word.
    for (const text of [damage(id ?? '', [...alphabet, '*']), pick([...defaultOptions.blocklist])]) {
        const decoded = sqids.decode(text);
        if (!decoded.every(Number.isSafeInteger)) continue;
        yield { ...options, numbers: decoded, id: text, kind: 'decode' };
        const again = attempt(() => sqids.encode(decoded));
        if (again) yield { ...options, numbers: decoded, id: again, kind: 'both' };
    }
}

function* hashidsCases() {
    const alphabet = pick([
        'abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ1234567890',
        `cfhistuCFHISTU${someOf('01234', 2)}cf`,
        someOf(ASCII, 16),
        someOf([...ASCII.slice(64), ...WIDE], 16),
    ]);
    const salt = word(pick([0, below(20), below(200)]), pick([ASCII, [...ASCII, ...WIDE]]));
    const minLength = pick([0, below(12), below(40), below(400)]);
    const hashids = new Hashids(salt, minLength, alphabet);
    const options = { salt, min_length: minLength, alphabet };

    const input = list(howMany(), () => number(64));
    const id = hashids.encode(input);
    yield { ...options, input, id, kind: 'both' };

    const hex = word(1 + below(60), '0123456789abcdefABCDEF');
    yield { ...options, input: hex, id: hashids.encodeHex(hex), kind: 'hex' };

    const text = damage(id, [...alphabet, 'ø']);
    const decoded = attempt(() => hashids.decode(text)) ?? [];
    const valid = decoded.length > 0 && decoded.every((value) => value < 2n ** 64n);
    yield { ...options, input: decoded, id: text, kind: valid ? 'both' : 'decode_error' };
}

function* typeidCases() {
    const letters = word(pick([0, 1 + below(8), 63]), 'abcxyz_');
    const made = TypeID.fromUUIDBytes(letters.replace(/^_|_$/g, 'q'), bytes(16)).toString();
    for (const text of [made, damage(made, [...'_a78zilouA- '])]) {
        const id = attempt(() => TypeID.fromString(text));
        // The package makes up a new ID where the suffix is missing.
        const valid = id?.toString() === text;
        yield {
            text,
            prefix: id?.getType() ?? '',
            hex: valid ? Buffer.from(id.toUUIDBytes()).toString('hex') : '',
        };
    }
}

function* ulidCases() {
    const made = ulid.ulid(1 + below(2 ** 48 - 1), () => below(32) / 32);
    for (const text of [made, made.toLowerCase(), damage(made, [...'078ZzUu*'])]) {
        const hex = attempt(() => ulid.ulidToUUID(text));
        yield {
            text,
            hex: hex ?? '',
            canonical: hex ? ulid.uuidToULID(hex) : '',
            unix_ms: hex ? ulid.decodeTime(text) : '',
        };
    }
}

function write(name, cases) {
    const rows = list(CASES, () => [...cases()]).flat();
    const escape = (value) => String(value).replace(/[%\t\r\n]/g, encodeURIComponent);
    const lines = [Object.keys(rows[0]), ...rows.map(Object.values)].map((row) => row.map(escape).join('\t'));
    fs.writeFileSync(path.join(process.argv[2], name), `${lines.join('\n')}\n`);
    console.log(`${name}: ${rows.length} cases`);
}

write('sqids.tsv', sqidsCases);
write('hashids.tsv', hashidsCases);
write('typeid-cases.tsv', typeidCases);
write('ulid-cases.tsv', ulidCases);
