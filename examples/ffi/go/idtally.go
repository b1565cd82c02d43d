// Package idtally mints IDs and counts views through the C library of that name.
//
// Every type may be shared between goroutines. Close it last; calls after that return an error.
package idtally

// #cgo pkg-config: idtally-sqlite idtally
// #include <stdlib.h>
// #include <idtally.h>
import "C"

import (
	"runtime"
	"strings"
	"unsafe"
)

// Error is a failed call.
type Error struct {
	Status  int // one of IDT_ERR_* in <idtally/status.h>
	Message string
}

func (e *Error) Error() string { return "idtally: " + e.Message }

var errNul = &Error{C.IDT_ERR_ARGUMENT, "the text holds a NUL"}

// check makes a call. The cause of a failure is kept by thread, so the goroutine stays on its thread.
func check(call func() C.int) (err error) {
	runtime.LockOSThread()
	if status := call(); status != C.IDT_OK {
		err = &Error{int(status), C.GoString(C.idt_last_error())}
	}
	runtime.UnlockOSThread()
	return err
}

// withText makes a call that takes a C string, which is NULL for "".
func withText(text string, call func(*C.char) C.int) error {
	if strings.IndexByte(text, 0) >= 0 {
		return errNul
	}
	var copied *C.char
	if text != "" {
		copied = C.CString(text) // options may hold no pointer to Go's memory
		defer C.free(unsafe.Pointer(copied))
	}
	return check(func() C.int { return call(copied) })
}

func chars(buffer []byte) *C.char { return (*C.char)(unsafe.Pointer(&buffer[0])) }

// frozen hands over a buffer that nothing writes to again, as strings.Builder does.
func frozen(buffer []byte) string { return *(*string)(unsafe.Pointer(&buffer)) }

// generate fills text of a known length. Only a failure is worth staying on one thread for, so the call is
// then made again to learn its cause.
func generate(length int, call func(text *C.char) C.int) (string, error) {
	buffer := make([]byte, length+1)
	if call(chars(buffer)) != C.IDT_OK {
		if err := check(func() C.int { return call(chars(buffer)) }); err != nil {
			return "", err
		}
	}
	return frozen(buffer[:length]), nil
}

// generateMany makes IDs of a known length, with NULs between them. The strings share one allocation.
func generateMany(count, length int, call func(count C.size_t, text *C.char, capacity C.size_t) C.int) ([]string, error) {
	ids := make([]string, count)
	if count == 0 {
		return ids, nil
	}
	size := count * (length + 1)
	all, err := generate(size-1, func(text *C.char) C.int { return call(C.size_t(count), text, C.size_t(size)) })
	if err != nil {
		return nil, err
	}
	for i := range ids {
		ids[i] = all[i*(length+1):][:length]
	}
	return ids, nil
}

// UUID4 returns a random UUID.
func UUID4() (string, error) {
	return generate(36, func(text *C.char) C.int { return C.idt_uuid4_text(text) })
}

// UUID7 returns a UUID that sorts by time.
func UUID7() (string, error) {
	return generate(36, func(text *C.char) C.int { return C.idt_uuid7_text(text) })
}

// ULID returns a ULID.
func ULID() (string, error) {
	return generate(26, func(text *C.char) C.int { return C.idt_ulid_text(text) })
}

// TypeID returns a TypeID with the prefix.
func TypeID(prefix string) (string, error) {
	ids, err := TypeIDMany(prefix, 1)
	if err != nil {
		return "", err
	}
	return ids[0], nil
}

// UUID7Many returns rising UUIDs from one call into C.
func UUID7Many(count int) ([]string, error) {
	return generateMany(count, 36, func(count C.size_t, text *C.char, capacity C.size_t) C.int {
		return C.idt_uuid7_text_many(count, 0, text, capacity, nil)
	})
}

// ULIDMany returns rising ULIDs from one call into C.
func ULIDMany(count int) ([]string, error) {
	return generateMany(count, 26, func(count C.size_t, text *C.char, capacity C.size_t) C.int {
		return C.idt_ulid_text_many(count, 0, text, capacity, nil)
	})
}

// TypeIDMany returns rising TypeIDs from one call into C.
func TypeIDMany(prefix string, count int) ([]string, error) {
	if strings.IndexByte(prefix, 0) >= 0 {
		return nil, errNul
	}
	length, terminated := 26, append([]byte(prefix), 0)
	if prefix != "" {
		length += len(terminated)
	}
	return generateMany(count, length, func(count C.size_t, text *C.char, capacity C.size_t) C.int {
		return C.idt_typeid_many(chars(terminated), count, 0, text, capacity, nil)
	})
}

// Snowflake makes 64-bit IDs in Twitter's layout.
type Snowflake struct{ handle *C.idt_snowflake }

// OpenSnowflake takes this host's worker number, and a state file that survives a reboot or "".
func OpenSnowflake(worker uint32, path string) (*Snowflake, error) {
	s := new(Snowflake)
	return s, withText(path, func(path *C.char) C.int {
		options := C.idt_snowflake_options{size: C.sizeof_idt_snowflake_options, path: path}
		return C.idt_snowflake_open(C.uint32_t(worker), &options, &s.handle)
	})
}

// Next returns an ID. In JSON, give its field the option ",string".
func (s *Snowflake) Next() (uint64, error) {
	var id C.uint64_t
	err := check(func() C.int { return C.idt_snowflake_next(s.handle, &id) })
	return uint64(id), err
}

// Close frees the generator.
func (s *Snowflake) Close() {
	C.idt_snowflake_close(s.handle)
	s.handle = nil
}

// Sqids turns numbers into short text and back.
type Sqids struct {
	handle *C.idt_sqids
	size   int // of the longest ID, with its NUL
}

// OpenSqids takes an alphabet, or "" for the default.
func OpenSqids(alphabet string, minLength uint8) (*Sqids, error) {
	s := new(Sqids)
	err := withText(alphabet, func(alphabet *C.char) C.int {
		options := C.idt_sqids_options{size: C.sizeof_idt_sqids_options, alphabet: alphabet}
		options.min_length = C.uint32_t(minLength)
		return C.idt_sqids_open(&options, &s.handle)
	})
	s.size = int(C.idt_sqids_capacity(s.handle, 1))
	return s, err
}

// Encode returns the ID of a number.
func (s *Sqids) Encode(number uint64) (string, error) {
	text, err := generate(s.size, func(text *C.char) C.int {
		return C.idt_sqids_encode_one(s.handle, C.uint64_t(number), text, C.size_t(s.size), nil)
	})
	id, _, _ := strings.Cut(text, "\x00")
	return id, err
}

// EncodeMany returns an ID for each number, from one call into C.
func (s *Sqids) EncodeMany(numbers []uint64) ([]string, error) {
	if len(numbers) == 0 {
		return nil, nil
	}
	var length C.size_t
	count, capacity := C.size_t(len(numbers)), len(numbers)*s.size
	all, err := generate(capacity, func(text *C.char) C.int {
		return C.idt_sqids_encode_many(s.handle, (*C.uint64_t)(&numbers[0]), count, 0, text, C.size_t(capacity), &length)
	})
	if err != nil {
		return nil, err
	}
	return strings.Split(all[:length], "\x00"), nil
}

// Decode accepts only what Encode gives.
func (s *Sqids) Decode(id string) (uint64, error) {
	var number C.uint64_t
	text := append([]byte(id), 0)
	err := check(func() C.int { return C.idt_sqids_decode_one(s.handle, chars(text), C.size_t(len(id)), &number) })
	return uint64(number), err
}

// Close frees the tables.
func (s *Sqids) Close() {
	C.idt_sqids_close(s.handle)
	s.handle = nil
}
