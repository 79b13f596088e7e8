"""Loads a Redis-compatible server with redis-benchmark: the kv example, Go's peer, or redis-server."""

import csv
import os
import re
import resource
import socket
import statistics
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

KEYS = 100_000
VALUE_BYTES = 32
SECONDS = 60
SETTLING_SECONDS = 3  # for a server to give back what idle connections do not need

# A load gives a CPU time and a p99. The p99 waits here for its own row, by program and load.
_tails = {}


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def _serve(executable, workers):
    """Yields the server's process id and its port."""
    port = _free_port()
    command = {
        "cml-static": [executable.parent.parent / "examples/kv", "0"],
        "go": [executable, "kv"],
        "redis": ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""],
    }[executable.name]
    environment = dict(os.environ, CML_WORKERS=str(workers), GOMAXPROCS=str(workers))
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            for line in server.stdout:
                if ready := re.search(r"^listening on .*:(\d+)|Ready to accept", line):
                    yield server.pid, int(ready[1] or port)
                    return
            raise OSError(f"{command[0]} did not start")
        finally:
            server.kill()


def _cpu_ns(pid):
    return time.clock_gettime_ns(~pid << 3 | 2)  # the clock that clock_getcpuclockid would return


def _memory_bytes(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return 1024 * sum(map(int, re.findall(r"^Vm(?:RSS|PTE):\s*(\d+)", status, re.MULTILINE)))


def _load(pid, port, n, connections, pipeline):
    """Makes n / 2 SETs and then n / 2 GETs. Returns the server's CPU time for a request, and the mean of the p99s."""
    options = {"-p": port, "-n": n // 2, "-c": connections, "-P": pipeline, "-r": KEYS, "-d": VALUE_BYTES}
    command = ["redis-benchmark", "--csv", "-t", "set,get", *(str(word) for pair in options.items() for word in pair)]
    before = _cpu_ns(pid)
    output = subprocess.run(command, capture_output=True, text=True, check=True, timeout=SECONDS).stdout
    tails = [1000 * float(row["p99_latency_ms"]) for row in csv.DictReader(output.splitlines())]
    return (_cpu_ns(pid) - before) / n, statistics.mean(tails)


def _idle(pid, port, count):
    """Returns the memory for each connection that has had one reply."""
    before = _memory_bytes(pid)
    with ExitStack() as connections:
        for _ in range(count):
            connection = connections.enter_context(socket.create_connection(("127.0.0.1", port), SECONDS))
            connection.sendall(b"*2\r\n$3\r\nGET\r\n$1\r\nk\r\n")
            if connection.recv(16) != b"$-1\r\n":
                raise OSError("the server gave a wrong reply")
        time.sleep(SETTLING_SECONDS)
        return (_memory_bytes(pid) - before) / count


def run_kv(executable, workload, n, workers):
    """Returns the figure and its unit, for kv-idle, kv-CONNECTIONS-PIPELINE, or the latter with :p99."""
    name, _, wants_tail = workload.partition(":")
    if wants_tail and (executable, name) in _tails:
        return _tails.pop((executable, name)), "p99-us"
    most_descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_descriptors, most_descriptors))
    with _serve(executable, workers) as (pid, port):
        if name == "kv-idle":
            return _idle(pid, port, n), "bytes/connection"
        cpu, tail = _load(pid, port, n, *map(int, name.split("-")[1:]))
    if wants_tail:
        return tail, "p99-us"
    _tails[executable, name] = tail
    return cpu, "cpu-ns/request"
