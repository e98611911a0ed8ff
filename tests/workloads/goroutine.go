// A goroutine whose time goes to a function without a frame, and to the vDSO on another stack.
package main

import "time"

//go:noinline
func leaf(sum int) int {
	for i := 0; i < 100; i++ {
		sum = sum*31 + i
	}
	return sum
}

//go:noinline
func middle() (sum int) {
	for i := 0; i < 1500000; i++ {
		sum = leaf(sum) + time.Now().Nanosecond()
	}
	return
}

func worker(done chan int) {
	done <- middle()
}

func main() {
	done := make(chan int)
	go worker(done)
	<-done
}
