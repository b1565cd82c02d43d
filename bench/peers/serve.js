// The side of coprocess.hpp that runs in Node.js.
'use strict';

const assert = require('node:assert');
const readline = require('node:readline');

const INPUTS = 4096;

/** @typedef {(input: number) => boolean} Routine works on an input below INPUTS, and checks the result */

/**
 * @param {Routine} routine
 * @param {number} count
 */
function repeat(routine, count) {
    for (let i = 0; i < count; i++) assert(routine(i % INPUTS));
}

/** @param {Record<string, Routine>} routines */
function serve(routines) {
    for (const routine of Object.values(routines)) repeat(routine, 2 * INPUTS); // lets the compiler optimise it
    console.log(Object.keys(routines).join(' '));
    readline.createInterface({ input: process.stdin }).on('line', (line) => {
        const [name, count] = line.split(' ');
        repeat(routines[name], Number(count));
        console.log('done');
    });
}

module.exports = { INPUTS, serve };
