// The npm packages as a coprocess (see coprocess.hpp). The argument is the folder that they are installed in.
'use strict';

const path = require('node:path');

const { INPUTS, serve } = require('./serve');

const load = require('node:module').createRequire(path.resolve(process.argv[2], 'peer.js'));
/** @type {typeof import('sqids').default} */
const Sqids = load('sqids').default;
/** @type {typeof import('hashids/cjs')} */
const Hashids = load('hashids/cjs');
/** @type {typeof import('typeid-js')} */
const { typeidUnboxed, fromString, toUUIDBytes } = load('typeid-js');

/** @type {Record<string, import('./serve').Routine>} */
const routines = {};

/**
 * @param {string} name
 * @param {{ encode(numbers: number[]): string, decode(id: string): (number | bigint)[] }} codec
 * @param {number} width how many numbers an ID holds
 */
function addCodec(name, codec, width) {
    const random = () => 1e6 + Math.floor(Math.random() * 1e6);
    const numbers = Array.from({ length: INPUTS }, () => Array.from({ length: width }, random));
    const ids = numbers.map((list) => codec.encode(list));
    routines[`${name}/encode/${width}`] = (i) => codec.encode(numbers[i]).length === ids[i].length;
    routines[`${name}/decode/${width}`] = (i) => codec.decode(ids[i])[width - 1] === numbers[i][width - 1];
}

addCodec('sqids', new Sqids(), 1);
addCodec('sqids', new Sqids(), 3);
addCodec('hashids', new Hashids('this is my salt'), 1);

// The package's plain-string calls, which are its fastest. Parsing checks the prefix and gives the bytes.
const typeids = Array.from({ length: INPUTS }, () => typeidUnboxed('post'));
routines['typeid/generate'] = () => typeidUnboxed('post').length === 31;
routines['typeid/parse'] = (i) => toUUIDBytes(fromString(typeids[i], 'post'))[6] >> 4 === 7;

serve(routines);
