<?php

// The PHP coprocess of bindings.cpp.

declare(strict_types=1);

require __DIR__ . '/../../examples/ffi/php/Idtally.php';
require 'Ramsey/Uuid/autoload.php';
require 'Symfony/Component/Uid/autoload.php';

$sqids = new Idtally\Sqids();
$numbers = range(1_000_000, 1_000_255);
$routines = [
    'uuid7' => fn (): bool => strlen(Idtally\uuid7()) === 36,
    'uuid7/256' => fn (): bool => count(Idtally\uuid7Many(256)) === 256,
    'uuid7@ramsey/uuid' => fn (): bool => strlen(Ramsey\Uuid\Uuid::uuid7()->toString()) === 36,
    'ulid' => fn (): bool => strlen(Idtally\ulid()) === 26,
    'ulid/256' => fn (): bool => count(Idtally\ulidMany(256)) === 256,
    'ulid@symfony/uid' => fn (): bool => strlen(Symfony\Component\Uid\Ulid::generate()) === 26,
    'sqids' => fn (): bool => strlen($sqids->encode(1_234_567)) === 5,
    'sqids/256' => fn (): bool => count($sqids->encodeMany($numbers)) === 256,
    'typeid' => fn (): bool => strlen(Idtally\typeid('post')) === 31,
    'typeid/256' => fn (): bool => count(Idtally\typeidMany('post', 256)) === 256,
];

echo implode(' ', array_keys($routines)), "\n";
while ($request = fscanf(STDIN, '%s %d')) {
    [$name, $count] = $request;
    for ($routine = $routines[$name]; $count > 0; $count--) {
        $routine() || exit(1);
    }
    echo "done\n";
}
