"""Usage: kv_clients.py SCENARIO PORT PID. Plays the clients of a kv server on loopback, and fails on a wrong reply."""

import contextlib
import errno
import os
import random
import select
import signal
import socket
import sys
import threading
import time

PORT, SERVER = map(int, sys.argv[2:])
END = "the end of the input"


def encode(*words):
    words = [word if isinstance(word, bytes) else str(word).encode() for word in words]
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(word), word) for word in words)


class Client:
    def __init__(self, *request):
        self.socket = socket.create_connection(("127.0.0.1", PORT), timeout=60)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.input = self.socket.makefile("rb")
        if request:
            self.send(*request)

    def send(self, *words):
        self.socket.sendall(encode(*words))

    def read(self):
        """Returns a number, bytes, a list, None, a status line as text, or END."""
        line = self.input.readline()
        if not line:
            return END
        kind, rest = line[:1], line[1:-2]
        if kind in b"+-":
            return line[:-2].decode()
        if kind == b":" or rest == b"-1":
            return int(rest) if kind == b":" else None
        return self.input.read(int(rest) + 2)[:-2] if kind == b"$" else [self.read() for _ in range(int(rest))]

    def ask(self, *words):
        self.send(*words)
        return self.read()

    def gauge(self, name):
        return int(dict(line.split(":") for line in self.ask("INFO").decode().split() if ":" in line)[name])

    def await_gauge(self, name, value):
        while self.gauge(name) != value:
            time.sleep(0.002)

    def leave(self):
        self.input.close()
        self.socket.close()


def expect(got, wanted):
    assert got == wanted, f"got {got!r:.200}, not {wanted!r:.200}"


def start_waiter(observer, *keys):
    """Returns a client that is blocked. Its last key is its own, and shows that its BLPOP has begun."""
    count = observer.gauge("keys")
    waiter = Client("BLPOP", *keys, f"own-{random.random()}", 0)
    while observer.gauge("keys") <= count:
        time.sleep(0.002)
    return waiter


def split():
    client = Client()
    for byte in encode("SET", b"\0\r\n", "") + b"\r\n*0\r\n  echo \t word\n" + encode("GET", b"\0\r\n"):
        client.socket.sendall(bytes([byte]))
        time.sleep(0.001)
    expect([client.read() for _ in range(3)], ["+OK", b"word", b""])
    large = random.randbytes(5 << 20)
    client.socket.sendall(encode("SET", "large", large) + encode("INCR", "n") * 10000 + encode("GET", "large"))
    client.socket.shutdown(socket.SHUT_WR)
    expect([client.read() for _ in range(10003)], ["+OK", *range(1, 10001), large, END])


def pipeline():
    """The requests and the replies each exceed what the kernel's buffers hold."""
    value = bytes(100)
    for key, count in ("k" * 80, 160000), ("k" * 180, 80000):  # a read finds many requests, or few
        client = Client()
        client.ask("SET", key, value)
        client.socket.sendall(encode("GET", key) * count)
        replies = b"$100\r\n%s\r\n" % value * count
        expect(client.input.read(len(replies)) == replies, True)


def malformed():
    for request in (
        b"*x\r\n",
        b"*-2\r\n",
        b"*1\n$4\nPING\n",
        b"*1\r\n:1\r\n",
        b"*1\r\n$\r\n",
        b"*1\r\n$-1\r\n",
        b"*1\r\n$2\r\nPING\r\n",
        b"*1048577\r\n",
        b"*1\r\n$67108864\r\n",
        b"*1\r\n$18446744073709551617\r\n",
        b"*" + b"0" * 100,
        b"x" * 70000,
        b'SET k "v"\r\n',
    ):
        client = Client("PING")
        client.socket.sendall(request)
        expect([client.read(), client.read()[:19], client.read()], ["+PONG", "-ERR Protocol error", END])
    browser = Client()
    browser.socket.sendall(b"POST / HTTP/1.1\r\nHost: localhost\r\n\r\nSET k v\r\n")
    while browser.read() != END:
        pass
    expect(Client().ask("GET", "k"), None)


def waiters():
    pusher = Client()
    pusher.ask("LPUSH", "other", "x")
    blocked = []
    for _ in range(3):
        blocked.append(Client("BLPOP", "a", "b", "b", f"own-{len(blocked)}", 0))
        pusher.await_gauge("keys", 3 + len(blocked))
        pusher.await_gauge("ready_threads", 0)
    expect([pusher.ask("GET", "a"), pusher.ask("DEL", "a"), pusher.ask("SET", "b", 1)], [None, 0, "+OK"])
    expect([pusher.ask("DEL", "b"), pusher.ask("LPUSH", "b", 1, 2)], [1, 2])
    expect(pusher.ask("LPUSH", "a", 3, 4), 2)
    expect([waiter.read() for waiter in blocked], [[b"b", b"2"], [b"b", b"1"], [b"a", b"4"]])
    expect([pusher.ask("LPOP", "a"), pusher.ask("DEL", "other"), pusher.gauge("keys")], [b"3", 1, 0])


def leavers():
    pusher = Client()
    for element in range(200):
        leaver = Client("BLPOP", "a", "b", 0)
        if element % 2:
            pusher.await_gauge("keys", 2)
        leaver.leave()
        expect(pusher.ask("LPUSH", "b", element), 1)
        expect(pusher.ask("BLPOP", "b", 30), [b"b", b"%d" % element])
        pusher.await_gauge("keys", 0)

    got = []

    def pop_impatiently():
        client = Client()
        while (reply := client.ask("BLPOP", "a", "b", "stop", 0.0002)) != [b"stop", b"x"]:
            got.extend(reply[1:] if reply else [])

    poppers = [threading.Thread(target=pop_impatiently) for _ in range(4)]
    for popper in poppers:
        popper.start()
    for element in range(1000):
        pusher.ask("LPUSH", random.choice("ab"), element)
        time.sleep(random.random() / 5000)
    pusher.ask("LPUSH", "stop", *"xxxx")
    for popper in poppers:
        popper.join()
    expect(sorted(map(int, got)), list(range(1000)))


def killed_waiters():
    pusher, got = Client(), []
    for element in range(300):
        waiter = Client()
        kill_waiter = encode("CLIENT", "KILL", "ID", waiter.ask("CLIENT", "ID"))
        waiter.send("BLPOP", "list", 0)
        pusher.await_gauge("keys", 1)
        # The pings end the pusher's turn, so that the waiter runs at about the time of the kill.
        pusher.socket.sendall(encode("LPUSH", "list", element) + encode("PING") * element + kill_waiter)
        expect([pusher.read() for _ in range(element + 2)][-1], 1)
        pusher.await_gauge("connected_clients", 1)
        with contextlib.suppress(ConnectionResetError):
            if waiter.input.read().endswith(b"\r\n$%d\r\n%d\r\n" % (len(str(element)), element)):
                got.append(element)
        waiter.leave()
        if (left := pusher.ask("LPOP", "list")) is not None:
            got.append(int(left))
    expect(got, list(range(300)))


def subscribers():
    both, one, publisher = Client("SUBSCRIBE", "a", "b", "a"), Client("SUBSCRIBE", "b"), Client()
    expect([both.read()[1:] for _ in range(3)], [[b"a", 1], [b"b", 2], [b"a", 2]])
    expect(one.read(), [b"subscribe", b"b", 1])
    messages = [[(b"a", b"b")[i % 2], b"%d" % i] for i in range(2000)]
    publisher.socket.sendall(b"".join(encode("PUBLISH", *message) for message in messages))
    expect([publisher.read() for _ in messages], [1, 2] * 1000)
    both.send("UNSUBSCRIBE")
    expect([both.read()[1:] for _ in messages], messages)
    expect([both.read()[::2] for _ in range(2)], [[b"unsubscribe", 1], [b"unsubscribe", 0]])
    expect(both.ask("PING"), "+PONG")
    expect([one.read()[1:] for _ in range(1000)], messages[1::2])
    expect([one.ask("PING"), one.ask("GET", "k")[:4]], [[b"pong", b""], "-ERR"])
    one.leave()
    publisher.await_gauge("connected_clients", 2)
    expect(publisher.ask("PUBLISH", "b", ""), 0)


def slow_subscriber():
    slow, fast, publisher = Client("SUBSCRIBE", "t"), Client("SUBSCRIBE", "t"), Client()
    slow.read(), fast.read()
    message = bytes(1 << 20)
    counts = []
    for _ in range(48):
        counts.append(publisher.ask("PUBLISH", "t", message))
        expect(fast.read(), [b"message", b"t", message])
    expect([counts[:16], counts[-1]], [[2] * 16, 1])
    publisher.await_gauge("connected_clients", 2)


def kill():
    killer, idle, subscriber = Client(), Client(), Client("SUBSCRIBE", "t")
    waiter = start_waiter(killer, "list")
    subscriber.read()
    expect(killer.ask("CLIENT", "KILL", "ID", idle.ask("CLIENT", "ID")), 1)
    expect(killer.ask("CLIENT", "KILL", "%s:%d" % waiter.socket.getsockname()), "+OK")
    expect(killer.ask("LPUSH", "list", "kept"), 1)
    expect(killer.ask("CLIENT", "KILL", "ADDR", "%s:%d" % subscriber.socket.getsockname()), 1)
    expect([subscriber.read(), idle.read()], [END, END])
    with contextlib.suppress(ConnectionResetError):
        expect(waiter.read(), END)
    expect(killer.ask("BLPOP", "list", 30), [b"list", b"kept"])
    expect(killer.ask("CLIENT", "KILL", "127.0.0.1:1"), "-ERR No such client")
    expect(killer.ask("CLIENT", "KILL", "ID", killer.ask("CLIENT", "ID")), 0)
    expect([killer.ask("CLIENT", "KILL", "%s:%d" % killer.socket.getsockname()), killer.read()], ["+OK", END])


def idle():
    waiter, subscriber = Client("BLPOP", "list", 0), Client("SUBSCRIBE", "t")
    subscriber.read()
    silent, halting, deaf = Client(), Client(), Client()
    halting.socket.sendall(b"*2\r\n$3\r\nGE")
    deaf.socket.sendall(encode("SET", "k", bytes(1 << 20)) + encode("GET", "k") * 200)
    expect([silent.read(), halting.read()], [END, END])
    observer = Client()
    observer.await_gauge("connected_clients", 3)
    expect([observer.ask("LPUSH", "list", "x"), observer.ask("PUBLISH", "t", "y")], [1, 1])
    expect([waiter.read(), subscriber.read()], [[b"list", b"x"], [b"message", b"t", b"y"]])


def drain():
    quiet, halting, subscriber = Client(), Client("PING"), Client("SUBSCRIBE", "t")
    waiter = start_waiter(quiet, "list")
    halting.read(), subscriber.read()
    halting.socket.sendall(encode("ECHO", "finished")[:-5])
    os.kill(SERVER, signal.SIGTERM)
    expect([quiet.read(), subscriber.read(), waiter.read(), waiter.read()], [END, END, None, END])
    halting.socket.sendall(b"hed\r\n")
    expect([halting.read(), halting.read()], [b"finished", END])


def deaf_at_the_stop():
    deaf = Client("SET", "k", bytes(1 << 20))
    deaf.read()
    deaf.socket.sendall(encode("GET", "k") * 200)
    deaf.input.readline()
    os.kill(SERVER, signal.SIGTERM)
    poll = select.poll()
    poll.register(deaf.socket, select.POLLERR)
    poll.poll()
    expect(deaf.socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR), errno.ECONNRESET)


globals()[sys.argv[1]]()
