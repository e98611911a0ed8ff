// Spends its time in an inlined method, under a function whose name looks like a compiler's suffix.
package main

type counter struct{ total int }

func (c *counter) add(limit int) {
	for i := 0; i < limit; i++ {
		c.total = c.total*31 + i
	}
}

//go:noinline
func cold(c *counter) {
	c.add(200000000)
}

func main() {
	cold(&counter{})
}
