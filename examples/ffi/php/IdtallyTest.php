<?php

declare(strict_types=1);

namespace Idtally;

use PHPUnit\Framework\TestCase;

require_once __DIR__ . '/Idtally.php';

final class IdtallyTest extends TestCase
{
    private const LARGEST = '18446744073709551615';

    public function testGeneratedIdsHaveTheirFormAndRise(): void
    {
        $this->assertSame('4', uuid4()[14]);
        $made = [
            '/^[0-9a-f-]{14}7[0-9a-f-]{21}$/' => [uuid7(), ...uuid7Many(999), uuid7()],
            '/^[0-9A-Z]{26}$/' => [ulid(), ...ulidMany(999), ulid()],
            '/^a_[0-9a-z]{26}$/' => [typeid('a'), ...typeidMany('a', 999), typeid('a')],
        ];
        foreach ($made as $form => $ids) {
            $rising = array_unique(preg_grep($form, $ids));
            sort($rising, SORT_STRING);
            $this->assertCount(1001, $rising);
            $this->assertSame($rising, $ids);
        }
        $this->assertSame([], uuid7Many(0));
    }

    public function testNumbersStayExact(): void
    {
        $snowflake = new Snowflake(1004);
        [$first, $second] = [(int) $snowflake->next(), (int) $snowflake->next()];
        $this->assertTrue(2 ** 53 < $first && $first < $second && ($second >> 12 & 1023) === 1004);
        $sqids = new Sqids();
        $this->assertSame(['bM', $sqids->encode(self::LARGEST)], $sqids->encodeMany([0, self::LARGEST]));
        $this->assertSame(self::LARGEST, $sqids->decode('eIkvoXH40Lmd'));
        $this->assertSame(PHP_INT_MAX, $sqids->decode($sqids->encode(PHP_INT_MAX)));
        $this->assertMatchesRegularExpression('/^[abc]{255}$/', (new Sqids('abc', 255))->encode(1));
    }

    public static function failures(): array
    {
        return [
            [fn () => new Snowflake(1024), new Failure('1024', -4)],
            [fn () => new Snowflake(2 ** 32), new \ValueError('range')],
            [fn () => typeid('Post'), new Failure('prefix', -1)],
            [fn () => typeid("a\0b"), new \ValueError('NUL')],
            [fn () => (new Sqids())->decode('86Rf07'), new Failure('one number', -2)],
            [fn () => (new Sqids())->encode(-1), new \ValueError('negative')],
            [fn () => (new Sqids())->encode('18446744073709551616'), new Failure('', -4)],
        ];
    }

    /** @dataProvider failures */
    public function testFailuresAreExceptions(callable $call, \Throwable $wanted): void
    {
        $this->expectException($wanted::class);
        $this->expectExceptionCode($wanted->getCode());
        $this->expectExceptionMessageMatches("/{$wanted->getMessage()}/");
        $call();
    }

    public function testPreloadingNeedsNoDeclarationsLater(): void
    {
        $header = tmpfile();
        fwrite($header, $this->php(__DIR__ . '/header.php'));
        $code = 'putenv("IDTALLY_DECLARATIONS=/none"); require $argv[1]; echo (new Idtally\Sqids())->encode(1);';
        $preload = '-dffi.preload=' . stream_get_meta_data($header)['uri'];
        $this->assertSame('Uk', $this->php($preload, '-r', $code, __DIR__ . '/Idtally.php'));
    }

    private function php(string ...$arguments): string
    {
        $php = proc_open([PHP_BINARY, ...$arguments], [1 => ['pipe', 'w']], $pipes);
        $output = stream_get_contents($pipes[1]);
        $this->assertSame(0, proc_close($php));
        return $output;
    }

    public function testViewsOfManyRequestsReachSqlite(): void
    {
        $base = tempnam(sys_get_temp_dir(), 'idtally-');
        try {
            for ($request = 0; $request < 100; $request++) {
                (new Counter("$base.counter"))->add(self::LARGEST);
            }
            $store = new SqliteStore("$base.db");
            (new Counter("$base.counter"))->flush($store);
            $this->assertSame(100, (new Counter("$base.other"))->total($store, self::LARGEST));
        } finally {
            unset($store);
            array_map(unlink(...), glob("$base*"));
        }
    }
}
