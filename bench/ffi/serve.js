// The Node.js coprocess of bindings.cpp.
'use strict';

const { default: Sqids } = require('sqids');
const { typeidUnboxed } = require('typeid-js');
const { monotonicFactory } = require('ulid');
const { v7 } = require('uuid');

const idtally = require('../../examples/ffi/node/idtally');
const { serve } = require('../peers/serve');

const ours = new idtally.Sqids();
const theirs = new Sqids();
const numbers = Array.from({ length: 256 }, (_, i) => 1e6 + 997 * i);
// The package's only ordered generator, and far faster than its plain one.
const monotonic = monotonicFactory();

/**
 * Reading a character makes V8 finish a string that was joined from pieces, as any use of it would.
 * @param {string} id
 * @param {number} length
 */
const whole = (id, length) => id.length === length && id.charCodeAt(length - 1) > 32;

serve({
    uuid7: () => whole(idtally.uuid7(), 36),
    'uuid7/256': () => idtally.uuid7Many(256).every((id) => whole(id, 36)),
    'uuid7@uuid': () => whole(v7(), 36),
    ulid: () => whole(idtally.ulid(), 26),
    'ulid/256': () => idtally.ulidMany(256).every((id) => whole(id, 26)),
    'ulid@ulid': () => whole(monotonic(), 26),
    sqids: (i) => whole(ours.encode(1e6 + 997 * i), 5),
    'sqids/256': () => ours.encodeMany(numbers).every((id) => whole(id, 5)),
    'sqids@sqids': (i) => whole(theirs.encode([1e6 + 997 * i]), 5),
    typeid: () => whole(idtally.typeid('post'), 31),
    'typeid/256': () => idtally.typeidMany('post', 256).every((id) => whole(id, 31)),
    'typeid@typeid-js': () => whole(typeidUnboxed('post'), 31),
});
