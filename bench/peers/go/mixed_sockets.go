// TCP and UDP on loopback.
package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os/exec"
	"runtime"
	"time"
)

const chunk = 65536

var (
	address *net.TCPAddr
	order   = binary.NativeEndian
	zeros   [chunk]byte
)

// Keep-alives and MPTCP are off, as they are in libcml.
func serveWith(handler func(net.Conn)) {
	config := net.ListenConfig{KeepAlive: -1}
	config.SetMultipathTCP(false)
	listener := valueOf(config.Listen(context.Background(), "tcp", "127.0.0.1:0"))
	address = listener.Addr().(*net.TCPAddr)
	go func() {
		for {
			go handler(valueOf(listener.Accept()))
		}
	}()
}

func dial() *net.TCPConn {
	return valueOf((&net.Dialer{KeepAlive: -1}).Dial("tcp", address.String())).(*net.TCPConn)
}

func hog() {
	time.Sleep(20 * time.Millisecond)
	for end := time.Now().Add(time.Duration(given.n * 1e9 / given.param[0])); time.Now().Before(end); {
		work(1, 100000)
		if given.param[2] > 0 {
			runtime.Gosched()
		}
	}
}

func server() {
	requests := make(chan request, 64)
	for range 4 {
		go answer(requests, 5000)
	}
	for range given.param[1] {
		go hog()
	}
	serveWith(func(c net.Conn) {
		reply, bytes := make(chan int64, 1), make([]byte, 8)
		for {
			if _, err := io.ReadFull(c, bytes); err != nil {
				return
			}
			requests <- request{int64(order.Uint64(bytes)), reply}
			order.PutUint64(bytes, uint64(<-reply))
			valueOf(c.Write(bytes))
		}
	})
	var p99 float64
	load := exec.Command(benchFile("load-client"), fmt.Sprint(address.Port), fmt.Sprint(given.n), fmt.Sprint(given.param[0]))
	valueOf(fmt.Sscan(string(valueOf(load.Output())), &p99))
	if given.param[0] > 0 {
		reportFigure(p99, "p99-ns", given.n)
	} else {
		reportWall(given.n)
	}
}

func echoBack(c net.Conn) {
	defer c.Close()
	for bytes := make([]byte, 64); ; {
		got, err := c.Read(bytes)
		if err != nil {
			return
		}
		valueOf(c.Write(bytes[:got]))
	}
}

func ask(c *net.TCPConn, v int64) {
	var bytes [8]byte
	order.PutUint64(bytes[:], uint64(v))
	valueOf(c.Write(bytes[:]))
	check(valueOf(c.Read(bytes[:])), 8)
	check(int64(order.Uint64(bytes[:])), v)
}

func tcpRR() {
	serveWith(echoBack)
	runAll(given.param[0], func(int64) {
		c := dial()
		for i := range given.n {
			ask(c, i)
		}
	})
	reportWall(given.param[0] * given.n)
}

func churn() {
	serveWith(echoBack)
	runAll(given.param[0], func(int64) {
		for i := range given.n {
			c := dial()
			ask(c, i)
			c.SetLinger(0)
			c.Close()
		}
	})
	reportWall(given.param[0] * given.n)
}

func tcpBulk() {
	serveWith(func(c net.Conn) {
		for range given.n {
			valueOf(c.Write(zeros[:]))
		}
		c.Close()
	})
	c, bytes := dial(), make([]byte, chunk)
	for left := given.n * chunk; left > 0; {
		left -= int64(valueOf(c.Read(bytes)))
	}
	reportWall(given.n)
}

func udp() {
	far := valueOf(net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	near := valueOf(net.DialUDP("udp", nil, far.LocalAddr().(*net.UDPAddr)))
	go func() {
		for bytes := make([]byte, 8); ; {
			_, peer, err := far.ReadFromUDPAddrPort(bytes)
			must(err)
			valueOf(far.WriteToUDPAddrPort(bytes, peer))
		}
	}()
	bytes, all := make([]byte, 8), int64(0)
	for i := int64(1); i <= given.n+32; i++ {
		if i > 32 {
			valueOf(near.Read(bytes))
			all ^= int64(order.Uint64(bytes))
		}
		if i <= given.n {
			order.PutUint64(bytes, uint64(i))
			valueOf(near.Write(bytes))
		}
	}
	check(all, xorUpTo(given.n))
	reportWall(given.n)
}
