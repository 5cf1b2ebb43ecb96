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
func fifty() { spin(50_000) }

//go:noinline
func thirty() { spin(30_000) }

//go:noinline
func twenty() { spin(20_000) }

func main() {
	fmt.Println("ready")
	for {
		fifty()
		thirty()
		twenty()
	}
}
