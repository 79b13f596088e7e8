// A Redis-compatible server of GET and SET on 127.0.0.1, one goroutine per connection.
package main

import (
	"bufio"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"net"
	"slices"
	"strconv"
	"sync"
)

type kvShard struct {
	sync.Mutex
	values map[string][]byte
	_      [48]byte // a cache line for each shard
}

var (
	kvShards     [256]kvShard
	kvSeed       = maphash.MakeSeed()
	errMalformed = errors.New("malformed request")
)

func shardOf(key []byte) *kvShard {
	return &kvShards[maphash.Bytes(kvSeed, key)%uint64(len(kvShards))]
}

// readSize reads a line such as "$5\r\n".
func readSize(in *bufio.Reader, kind byte) (int, error) {
	line, err := in.ReadSlice('\n')
	if err != nil {
		return 0, err
	}
	if len(line) < 4 || line[0] != kind {
		return 0, errMalformed
	}
	size, err := strconv.Atoi(string(line[1 : len(line)-2]))
	if err != nil || size < 0 || size > 1<<20 {
		return 0, errMalformed
	}
	return size, nil
}

// readRequest reuses the memory of the previous request's words.
func readRequest(in *bufio.Reader, words [][]byte) ([][]byte, error) {
	count, err := readSize(in, '*')
	if err != nil {
		return nil, err
	}
	words = slices.Grow(words[:0], count)[:count]
	for i := range words {
		size, err := readSize(in, '$')
		if err != nil {
			return nil, err
		}
		word := slices.Grow(words[i][:0], size+2)[:size+2]
		if _, err := io.ReadFull(in, word); err != nil {
			return nil, err
		}
		words[i] = word[:size]
	}
	return words, nil
}

func answerRequest(out *bufio.Writer, words [][]byte) {
	switch {
	case len(words) == 2 && string(words[0]) == "GET":
		shard := shardOf(words[1])
		shard.Lock()
		value, found := shard.values[string(words[1])]
		shard.Unlock()
		if !found {
			out.WriteString("$-1\r\n")
			return
		}
		header := strconv.AppendInt(append(out.AvailableBuffer(), '$'), int64(len(value)), 10)
		out.Write(append(header, "\r\n"...))
		out.Write(value)
		out.WriteString("\r\n")
	case len(words) == 3 && string(words[0]) == "SET":
		shard, key, value := shardOf(words[1]), string(words[1]), slices.Clone(words[2])
		shard.Lock()
		shard.values[key] = value
		shard.Unlock()
		out.WriteString("+OK\r\n")
	default:
		out.WriteString("-ERR unknown command\r\n")
	}
}

func serveKVClient(conn net.Conn) {
	defer conn.Close()
	in, out := bufio.NewReader(conn), bufio.NewWriter(conn)
	for words, err := readRequest(in, nil); err == nil; words, err = readRequest(in, words) {
		answerRequest(out, words)
		if in.Buffered() == 0 && out.Flush() != nil {
			return
		}
	}
}

// serveKV serves until the process is ended.
func serveKV() {
	for i := range kvShards {
		kvShards[i].values = map[string][]byte{}
	}
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	must(err)
	fmt.Println("listening on", listener.Addr())
	for {
		conn, err := listener.Accept()
		must(err)
		go serveKVClient(conn)
	}
}
