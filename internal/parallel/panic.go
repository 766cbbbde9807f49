package parallel

import (
	"fmt"
	"runtime/debug"
)

// PanicError is a recovered panic, with the stack of the goroutine that raised it.
type PanicError struct {
	Value any
	Stack []byte
}

func (e *PanicError) Error() string {
	return fmt.Sprintf("internal error: %v\noriginal stack:\n%s", e.Value, e.Stack)
}

// CatchPanic runs call, and returns its panic, or nil. A panic that has already
// crossed goroutines keeps its first stack.
func CatchPanic(call func()) (caught *PanicError) {
	defer func() {
		switch value := recover().(type) {
		case nil:
		case *PanicError:
			caught = value
		default:
			caught = &PanicError{Value: value, Stack: debug.Stack()}
		}
	}()
	call()
	return nil
}
