// Package stack saves a new goroutine from growing its stack step by step.
package stack

// frameBytes makes the stack 32 KiB, which holds a task's deepest calls.
const frameBytes = 16 << 10

// Grow is for the start of a goroutine that will call deep. Each time that a stack doubles, Go goes through all of its
// frames, and here there are hardly any.
//
//go:noinline
func Grow() {
	var frame [frameBytes]byte
	keep(frame[:])
}

//go:noinline
func keep([]byte) {}
