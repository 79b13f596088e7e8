// Files, buffered lines, pipes and child processes.
package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
)

const blockBytes, smallFileBytes, lineBytes = 4096, 1000, 32

func openFile(path string, flags int) *os.File { return valueOf(os.OpenFile(path, flags, 0o600)) }

func scratchName(k int64) string { return fmt.Sprint("scratch-", k) }

// openRepeatedly has T goroutines each open and close a file N times, and call use in between.
func openRepeatedly(name func(k int64) string, flags int, use func(file *os.File, block []byte)) {
	runAll(given.param[0], func(k int64) {
		path, block := benchFile(name(k)), make([]byte, blockBytes)
		for range given.n {
			file := openFile(path, flags)
			use(file, block)
			must(file.Close())
		}
	})
	reportWall(given.param[0] * given.n * max(given.param[1], 1))
}

func fileRead() {
	openRepeatedly(func(int64) string { return "blocks" }, os.O_RDONLY, func(file *os.File, block []byte) {
		for range given.param[1] {
			check(valueOf(file.Read(block)), blockBytes)
		}
	})
}

func fileWrite() {
	openRepeatedly(scratchName, os.O_WRONLY|os.O_CREATE, func(file *os.File, block []byte) {
		for range given.param[1] {
			valueOf(file.Write(block))
		}
	})
}

func smallFile() {
	openRepeatedly(func(int64) string { return "small" }, os.O_RDONLY, func(file *os.File, block []byte) {
		check(valueOf(file.Read(block)), smallFileBytes)
		_, err := file.Read(block)
		check(err, io.EOF)
	})
}

func readLines() {
	input := bufio.NewReader(os.Stdin)
	for range given.n {
		check(len(valueOf(input.ReadSlice('\n'))), lineBytes)
	}
	reportWall(given.n)
}

func writeLines() {
	output := bufio.NewWriter(openFile(benchFile(scratchName(0)), os.O_WRONLY|os.O_CREATE))
	for range given.n {
		valueOf(output.WriteString("0123456789012345678901234567890\n"))
	}
	must(output.Flush())
	reportWall(given.n)
}

func pipe() {
	reader, writer, err := os.Pipe()
	must(err)
	go func() {
		for range given.n {
			valueOf(writer.Write(zeros[:64]))
		}
	}()
	for left, bytes := given.n*64, make([]byte, chunk); left > 0; {
		left -= int64(valueOf(reader.Read(bytes)))
	}
	reportWall(given.n)
}

func child() {
	runAll(given.param[0], func(int64) {
		for range given.n {
			command := exec.Command("/bin/true")
			command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
			must(command.Run())
		}
	})
	reportWall(given.param[0] * given.n)
}
