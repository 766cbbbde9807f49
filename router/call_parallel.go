package router

import (
	"slices"

	"github.com/topic-weaver/weaver/internal/parallel"
)

// outcome is what one of several parallel calls returned.
type outcome[T any] struct {
	value T
	err   error
}

// inParallel is parallel.Map for calls that may fail.
func inParallel[Item, T any](items []Item, do func(Item) (T, error)) []outcome[T] {
	return parallel.Map(items, func(item Item) (o outcome[T]) {
		o.value, o.err = do(item)
		return o
	})
}

// answerEach answers the items of a request about many groups or transactions, a few at a time.
func answerEach[Item, T any](items []Item, answer func(Item) T) []T {
	const atOnce = 16
	answers := make([]T, 0, len(items))
	for some := range slices.Chunk(items, atOnce) {
		answers = append(answers, parallel.Map(some, answer)...)
	}
	return answers
}
