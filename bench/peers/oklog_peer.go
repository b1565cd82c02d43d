// Runs oklog/ulid for peers_uuid.cpp, by the protocol of coprocess.hpp. It uses the calls that allocate
// nothing, and the strict parser, since ours checks every character too.
package main

import (
	"crypto/rand"
	"fmt"
	"log"

	"github.com/oklog/ulid"
)

const samples = 256

func main() {
	var ids [samples]ulid.ULID
	var texts [samples]string
	for n := range ids {
		ids[n] = ulid.MustNew(ulid.Now(), rand.Reader)
		texts[n] = ids[n].String()
	}
	text := make([]byte, ulid.EncodedSize)
	for {
		fmt.Println("ready")
		var routine string
		var count uint64
		if _, err := fmt.Scanln(&routine, &count); err != nil {
			return
		}
		if routine == "format" {
			for i := uint64(0); i < count; i++ {
				if err := ids[i%samples].MarshalTextTo(text); err != nil {
					log.Fatal(err)
				}
			}
		} else {
			for i := uint64(0); i < count; i++ {
				if id, err := ulid.ParseStrict(texts[i%samples]); err != nil || id[15] != ids[i%samples][15] {
					log.Fatal("wrong result")
				}
			}
		}
	}
}
