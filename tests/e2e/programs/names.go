// Each kind of Go function, to build with and without `-gcflags=-l`.
package main

var sink [8]int

type cache struct{ size int }

func plain(n int)                { sink[0] += n }
func (c cache) get()             { sink[1] += c.size }
func (c *cache) put()            { sink[2] += c.size }
func generic[T int | uint8](n T) { sink[3] += int(n) }

func main() {
	c := cache{sink[7]}
	plain(c.size)
	c.get()
	c.put()
	generic(uint8(c.size))
	func() { sink[4] += c.size }()
}
