package idtally

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"sync"
	"testing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func expect(t *testing.T, got, wanted any) {
	t.Helper()
	if !reflect.DeepEqual(got, wanted) {
		t.Errorf("got %v, wanted %v", got, wanted)
	}
}

func expectFailure(t *testing.T, err error, status int, cause string) {
	t.Helper()
	var failure *Error
	if !errors.As(err, &failure) || failure.Status != status || !strings.Contains(failure.Message, cause) {
		t.Errorf("got %v, wanted status %d and %q", err, status, cause)
	}
}

func TestGeneratedIDsHaveTheirFormAndRise(t *testing.T) {
	expect(t, must(UUID4())[14], byte('4'))
	for form, ids := range map[string][]string{
		"^[0-9a-f-]{14}7[0-9a-f-]{21}$": append(must(UUID7Many(999)), must(UUID7())),
		"^[0-9A-Z]{26}$":                append(must(ULIDMany(999)), must(ULID())),
		"^a_[0-9a-z]{26}$":              append(must(TypeIDMany("a", 999)), must(TypeID("a"))),
		"^[0-9a-z]{26}$":                append(must(TypeIDMany("", 999)), must(TypeID(""))),
	} {
		expect(t, len(ids), 1000)
		pattern := regexp.MustCompile(form)
		for i, id := range ids {
			expect(t, pattern.MatchString(id) && (i == 0 || ids[i-1] < id), true)
		}
	}
	expect(t, len(must(UUID7Many(0))), 0)
}

func TestNumbersStayExact(t *testing.T) {
	snowflake, sqids := must(OpenSnowflake(1003, "")), must(OpenSqids("", 0))
	defer snowflake.Close()
	defer sqids.Close()
	first, second := must(snowflake.Next()), must(snowflake.Next())
	expect(t, 1<<53 < first && first < second && second>>12&1023 == 1003, true)
	expect(t, must(sqids.EncodeMany([]uint64{0, math.MaxUint64})), []string{must(sqids.Encode(0)), "eIkvoXH40Lmd"})
	expect(t, must(sqids.Decode("eIkvoXH40Lmd")), uint64(math.MaxUint64))
}

func TestFailuresAreErrors(t *testing.T) {
	_, err := TypeID("a\x00b")
	expectFailure(t, err, -1, "NUL")
	sqids := must(OpenSqids("abc", 255))
	expect(t, len(must(sqids.Encode(1))), 255)
	_, err = sqids.Decode("")
	expectFailure(t, err, -2, "empty")
	sqids.Close()
	_, err = sqids.Encode(1)
	expectFailure(t, err, -1, "NULL")
}

func together(count int, work func(index int)) {
	var group sync.WaitGroup
	group.Add(count)
	for i := 0; i < count; i++ {
		go func(index int) {
			defer group.Done()
			work(index)
		}(i)
	}
	group.Wait()
}

func TestEachGoroutineGetsItsOwnCause(t *testing.T) {
	together(32, func(index int) {
		for i := 0; i < 500; i++ {
			_, err := OpenSnowflake(uint32(5000+index), "")
			expectFailure(t, err, -4, fmt.Sprint(5000+index))
		}
	})
}

func TestViewsReachSQLite(t *testing.T) {
	store := must(OpenSQLite(filepath.Join(t.TempDir(), "views.db")))
	defer store.Close()
	counter := must(OpenCounter(filepath.Join(t.TempDir(), "views.counter")))
	together(8, func(int) {
		for i := 0; i < 1000; i++ {
			expect(t, counter.Add(math.MaxUint64, 1), nil)
		}
	})
	expect(t, counter.Flush(store), nil)
	expect(t, counter.Close(), nil)

	other := must(OpenCounter(""))
	expect(t, other.Add(math.MaxUint64, -1), nil)
	expect(t, must(other.Total(store, math.MaxUint64)), int64(7999))
	expectFailure(t, other.Close(), -18, "")
}
