<?php

/**
 * idtally for PHP, through FFI.
 *
 * IDTALLY_DECLARATIONS names the folder of idtally.cdef, if it is not /usr/local/share/idtally.
 * PHP's integers end at 2^63 - 1, so a number may also go in as a decimal string, and a larger one comes back so.
 */

declare(strict_types=1);

namespace Idtally;

use FFI;
use FFI\CData;

/** A failed call. Its code is one of IDT_ERR_*, such as library()->IDT_ERR_PARSE. */
final class Failure extends \RuntimeException
{
}

/** The SQLite adaptor brings the core with it. */
const LIBRARY = 'libidtally-sqlite.so.0';

function declarations(): string
{
    $folder = getenv('IDTALLY_DECLARATIONS') ?: '/usr/local/share/idtally';
    return file_get_contents("$folder/idtally.cdef") . file_get_contents("$folder/idtally-sqlite.cdef");
}

/** The whole C interface, with its constants. Without ffi.preload, each request parses it again. */
function library(): FFI
{
    static $library;
    try {
        return $library ??= FFI::scope('idtally');
    } catch (FFI\Exception) {
        return $library = FFI::cdef(declarations(), LIBRARY);
    }
}

/** @internal Moves values between PHP and C. */
final class C
{
    public static function check(int $status): void
    {
        if ($status !== 0) {
            throw new Failure(library()->idt_last_error(), $status);
        }
    }

    /** Room for any one ID. */
    public static function buffer(): CData
    {
        static $buffer;
        return $buffer ??= library()->new('char[256]');
    }

    public static function written(int $status, CData $text): string
    {
        self::check($status);
        return FFI::string($text);
    }

    /** C would stop at a NUL. */
    public static function text(string $text): string
    {
        return str_contains($text, "\0") ? throw new \ValueError('the text holds a NUL') : $text;
    }

    /** The 64 bits of an unsigned number, in a PHP integer. */
    public static function bits(int|string $number): int
    {
        if (is_int($number)) {
            return $number >= 0 ? $number : throw new \ValueError("$number is negative");
        }
        $parsed = library()->new('uint64_t[1]');
        self::check(library()->idt_snowflake_parse($number, strlen($number), $parsed));
        return $parsed[0];
    }

    public static function uint32(int $number): int
    {
        return $number >> 32 === 0 ? $number : throw new \ValueError("$number is out of range");
    }

    /** @return list<string> */
    public static function batch(string $call, array $leading, int $count, int $size): array
    {
        if (self::uint32($count) === 0) {
            return [];
        }
        $capacity = $count * $size + 1;
        $text = library()->new("char[$capacity]");
        $length = library()->new('size_t[1]');
        self::check(library()->$call(...[...$leading, $count, "\0", $text, $capacity, $length]));
        return explode("\0", FFI::string($text, $length[0]));
    }

    /** Calls a function that ends in an idt_<kind>_options and a new idt_<kind>. */
    public static function open(string $call, string $kind, array $leading, array $fields): CData
    {
        $options = library()->new("idt_{$kind}_options");
        $options->size = FFI::sizeof($options);
        $copies = [];
        foreach ($fields as $name => $value) {
            if (is_string($value)) {
                $copies[] = $copy = library()->new('char[' . (strlen($value) + 1) . ']');
                FFI::memcpy($copy, self::text($value), strlen($value));
                $value = FFI::addr($copy[0]);
            }
            $options->$name = $value;
        }
        $handle = library()->new("idt_$kind *");
        self::check(library()->$call(...[...$leading, FFI::addr($options), FFI::addr($handle)]));
        return $handle;
    }
}

function uuid4(): string
{
    return C::written(library()->idt_uuid4_text($text = C::buffer()), $text);
}

function uuid7(): string
{
    return C::written(library()->idt_uuid7_text($text = C::buffer()), $text);
}

function ulid(): string
{
    return C::written(library()->idt_ulid_text($text = C::buffer()), $text);
}

function typeid(string $prefix): string
{
    return C::written(library()->idt_typeid(C::text($prefix), $text = C::buffer()), $text);
}

/** @return list<string> */
function uuid7Many(int $count): array
{
    return C::batch('idt_uuid7_text_many', [], $count, 37);
}

/** @return list<string> */
function ulidMany(int $count): array
{
    return C::batch('idt_ulid_text_many', [], $count, 27);
}

/** @return list<string> */
function typeidMany(string $prefix, int $count): array
{
    return C::batch('idt_typeid_many', [C::text($prefix)], $count, strlen($prefix) + 28);
}

/** Closes its handle when the object goes. */
abstract class Handle
{
    /** @internal */
    public readonly CData $handle;

    protected function __construct(CData $handle, private readonly string $close)
    {
        $this->handle = $handle;
    }

    public function __destruct()
    {
        library()->{$this->close}($this->handle);
    }

    private function __clone(): void
    {
    }
}

final class Snowflake extends Handle
{
    /** `$worker` is this host's number; `$path` is a state file that survives a reboot. */
    public function __construct(int $worker, ?string $path = null)
    {
        $handle = C::open('idt_snowflake_open', 'snowflake', [C::uint32($worker)], ['path' => $path]);
        parent::__construct($handle, 'idt_snowflake_close');
    }

    /** In decimal, which JSON keeps exact. */
    public function next(): string
    {
        return C::written(library()->idt_snowflake_next_text($this->handle, $text = C::buffer()), $text);
    }
}

final class Sqids extends Handle
{
    public function __construct(?string $alphabet = null, int $minLength = 0)
    {
        $options = ['alphabet' => $alphabet, 'min_length' => C::uint32($minLength)];
        parent::__construct(C::open('idt_sqids_open', 'sqids', [], $options), 'idt_sqids_close');
    }

    public function encode(int|string $number): string
    {
        $text = C::buffer();
        return C::written(library()->idt_sqids_encode_one($this->handle, C::bits($number), $text, 256, null), $text);
    }

    /**
     * @param list<int|string> $numbers
     * @return list<string>
     */
    public function encodeMany(array $numbers): array
    {
        $bits = library()->new('uint64_t[' . (count($numbers) + 1) . ']');
        foreach (array_values($numbers) as $i => $number) {
            $bits[$i] = C::bits($number);
        }
        $size = library()->idt_sqids_capacity($this->handle, 1);
        return C::batch('idt_sqids_encode_many', [$this->handle, $bits], count($numbers), $size);
    }

    /** Accepts only what encode() gives. */
    public function decode(string $id): int|string
    {
        $number = library()->new('uint64_t[1]');
        C::check(library()->idt_sqids_decode_one($this->handle, $id, strlen($id), $number));
        return $number[0] >= 0 ? $number[0] : sprintf('%u', $number[0]);
    }
}

final class SqliteStore extends Handle
{
    /** The totals go into the table idtally_<name>. */
    public function __construct(string $path, string $name = 'views')
    {
        $handle = C::open('idt_sqlite_open', 'store', [C::text($path)], ['name' => $name]);
        parent::__construct($handle, 'idt_store_close');
    }
}

/** A request ends too soon to keep counts in memory, so all requests share a file. */
final class Counter extends Handle
{
    public function __construct(string $path)
    {
        parent::__construct(C::open('idt_counter_open', 'counter', [], ['path' => $path]), 'idt_counter_close');
    }

    public function add(int|string $key, int $delta = 1): void
    {
        C::check(library()->idt_counter_add($this->handle, C::bits($key), $delta));
    }

    public function flush(SqliteStore $store): void
    {
        C::check(library()->idt_counter_flush($this->handle, $store->handle));
    }

    /** Stored plus waiting. */
    public function total(SqliteStore $store, int|string $key): int
    {
        $keys = library()->new('uint64_t[1]');
        $keys[0] = C::bits($key);
        $totals = library()->new('int64_t[1]');
        C::check(library()->idt_counter_totals($this->handle, $store->handle, $keys, 1, $totals));
        return $totals[0];
    }
}
