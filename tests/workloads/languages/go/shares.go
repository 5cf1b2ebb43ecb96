// Spends 50%, 30% and 20% of its time in three functions.
package main

import "fmt"

var sink uint64

func spin(rounds int) {
	value := sink
	for i := 0; i < rounds; i++ {
		value = value*6364136223846793005 + 1
		value ^= value >> 29
	}
	sink = value
}

//go:noinline
func fifty(unit int) { spin(5 * unit) }

//go:noinline
func thirty(unit int) { spin(3 * unit) }

//go:noinline
func twenty(unit int) { spin(2 * unit) }

func main() {
	fmt.Println("ready")
	for round := 0; ; round++ {
		unit := 5000 + round*6173%10007 // so that no round keeps step with the timer
		fifty(unit)
		thirty(unit)
		twenty(unit)
	}
}
