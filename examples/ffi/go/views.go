package idtally

// #include <idtally.h>
// #include <idtally/sqlite.h>
import "C"

// Store keeps totals.
type Store struct{ handle *C.idt_store }

// OpenSQLite keeps them in the table idtally_views of that file.
func OpenSQLite(path string) (*Store, error) {
	s := new(Store)
	return s, withText(path, func(path *C.char) C.int { return C.idt_sqlite_open(path, nil, &s.handle) })
}

// Close closes the database.
func (s *Store) Close() {
	C.idt_store_close(s.handle)
	s.handle = nil
}

// Counter gathers views until they are flushed.
type Counter struct{ handle *C.idt_counter }

// OpenCounter takes a file, which other processes share and whose counts survive kill -9, or "" for memory.
func OpenCounter(path string) (*Counter, error) {
	c := new(Counter)
	return c, withText(path, func(path *C.char) C.int {
		return C.idt_counter_open(&C.idt_counter_options{size: C.sizeof_idt_counter_options, path: path}, &c.handle)
	})
}

// Add never waits for another caller or for the database.
func (c *Counter) Add(key uint64, delta int64) error {
	return check(func() C.int { return C.idt_counter_add(c.handle, C.uint64_t(key), C.int64_t(delta)) })
}

// Flush moves every earlier add into the store. Call it from a time.Ticker's goroutine, and before Close.
func (c *Counter) Flush(store *Store) error {
	return check(func() C.int { return C.idt_counter_flush(c.handle, store.handle) })
}

// Total returns what is stored plus what waits.
func (c *Counter) Total(store *Store, key uint64) (int64, error) {
	var total C.int64_t
	err := check(func() C.int { return C.idt_counter_totals(c.handle, store.handle, (*C.uint64_t)(&key), 1, &total) })
	return int64(total), err
}

// Close fails if counts in memory go with the counter.
func (c *Counter) Close() error {
	handle := c.handle
	c.handle = nil
	return check(func() C.int { return C.idt_counter_close(handle) })
}
