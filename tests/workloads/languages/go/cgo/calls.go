// calls MODE: Go and C call each other, over and over. It is also built as a library, for host.c.
//
//	out     Go calls C
//	nested  Go calls C, which calls Go, and so on for two levels
//	thread  a thread that C has started does the same
package main

/*
#include "calls.h"
*/
import "C"

import (
	"fmt"
	"os"
	"runtime"
)

var sink int

//go:noinline
func goLeaf() {
	var callers [2]uintptr
	sink += runtime.Callers(0, callers[:])
	C.c_leaf()
}

//export goInner
func goInner() { goLeaf() }

// Before 1.21, to enter Go from a thread of C takes longer than many inner calls.
//
//export goOuter
//go:noinline
func goOuter() {
	for i := 0; i < 100; i++ {
		C.c_inner()
	}
}

//go:noinline
func out() { C.c_leaf() }

//go:noinline
func nested() { C.c_outer() }

func main() {
	fmt.Println("ready")
	for os.Args[1] == "out" {
		out()
	}
	for os.Args[1] == "nested" {
		nested()
	}
	C.c_start_thread()
}
