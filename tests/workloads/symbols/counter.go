// A method with an inlined call, and names that look like those of a C compiler's clones.
package main

import "os"

type counter struct{ total int }

var sink int

func step(value int) int {
	return value*sink + 7
}

//go:noinline
func (c *counter) run(rounds int) {
	for round := 0; round < rounds; round++ {
		c.total ^= step(round)
	}
}

//go:noinline
func cold() int {
	return len(os.Args)
}

func init() {
	sink = cold()
}

func main() {
	c := counter{}
	c.run(sink)
	os.Exit(c.total)
}
