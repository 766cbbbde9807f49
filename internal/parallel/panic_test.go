package parallel

import (
	"strings"
	"testing"
)

func writeToNilMap() (int, error) {
	var counts map[string]int
	counts["key"]++ //nolint:staticcheck // the panic is the input
	return 0, nil
}

func TestAPanicReachesTheCallerWithItsOriginalStack(t *testing.T) {
	mapWithPanicAt := func(panicIndex int) func() {
		return func() {
			Map([]int{0, 1, 2}, func(index int) (result int) {
				if index == panicIndex {
					result, _ = writeToNilMap()
				}
				return result
			})
		}
	}
	callShared := func() { _, _ = new(Shared[string, int]).Do(t.Context(), "key", writeToNilMap) }
	for name, call := range map[string]func(){
		"Map, in another goroutine":    mapWithPanicAt(0),
		"Map, in the caller goroutine": mapWithPanicAt(2),
		"Shared":                       callShared,
		"Shared inside Map":            func() { Map([]int{0, 1}, func(int) int { callShared(); return 0 }) },
	} {
		caught := CatchPanic(call)
		if caught == nil {
			t.Fatalf("%s: the caller did not panic", name)
		}
		if text := caught.Error(); !strings.Contains(text, "nil map") || !strings.Contains(text, "parallel.writeToNilMap") {
			t.Errorf("%s: expected the panic value and the frame of writeToNilMap, got %s", name, text)
		}
	}
}
