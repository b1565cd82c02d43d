// The Go coprocess of bindings.cpp.
package main

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"os"
	"sync"

	"github.com/gofrs/uuid"
	"github.com/oklog/ulid"

	idtally "../../examples/ffi/go"
)

type routine struct {
	name   string
	length int // of the result
	run    func() int
}

// A real caller keeps the text, so a peer cannot leave it on the stack.
var kept string

func size[T string | []string](result T, err error) int {
	if err != nil {
		panic(err)
	}
	return len(result)
}

func main() {
	sqids, err := idtally.OpenSqids("", 0)
	if err != nil {
		panic(err)
	}
	var closed idtally.Sqids
	numbers := make([]uint64, 256)
	for i := range numbers {
		numbers[i] = uint64(1e6 + 997*i)
	}
	// Ordered, safe for goroutines and hard to guess, as ours is.
	var lock sync.Mutex
	entropy := ulid.Monotonic(rand.Reader, 0)

	routines := []routine{
		{"uuid7", 36, func() int { return size(idtally.UUID7()) }},
		{"uuid7/256", 256, func() int { return size(idtally.UUID7Many(256)) }},
		{"uuid7@gofrs/uuid", 36, func() int {
			kept = uuid.Must(uuid.NewV7()).String()
			return len(kept)
		}},
		{"ulid", 26, func() int { return size(idtally.ULID()) }},
		{"ulid/256", 256, func() int { return size(idtally.ULIDMany(256)) }},
		{"ulid@oklog/ulid", 26, func() int {
			lock.Lock()
			id, err := ulid.New(ulid.Now(), entropy)
			lock.Unlock()
			kept = id.String()
			return size(kept, err)
		}},
		{"sqids", 5, func() int { return size(sqids.Encode(1234567)) }},
		{"sqids/256", 256, func() int { return size(sqids.EncodeMany(numbers)) }},
		{"typeid", 31, func() int { return size(idtally.TypeID("post")) }},
		{"typeid/256", 256, func() int { return size(idtally.TypeIDMany("post", 256)) }},
		{"crossing", 0, func() int { closed.Close(); return 0 }},
	}
	byName := map[string]routine{}
	for _, each := range routines {
		byName[each.name] = each
		fmt.Print(each.name, " ")
	}
	fmt.Println()

	var name string
	var count int
	for input := bufio.NewReader(os.Stdin); ; fmt.Println("done") {
		if _, err := fmt.Fscanln(input, &name, &count); err != nil {
			return
		}
		for chosen := byName[name]; count > 0; count-- {
			if chosen.run() != chosen.length {
				panic(name)
			}
		}
	}
}
