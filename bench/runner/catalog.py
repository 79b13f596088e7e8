"""The programs, the workloads, the suites and the targets."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

from . import BENCH


@dataclass(frozen=True)
class Peer:
    label: str
    packages: tuple = ()  # as scripts/need takes them


RUST = (
    "cargo",
    *(f"librust-{crate}-dev" for crate in ("tokio", "flume", "async-channel", "crossbeam-channel", "libc")),
)

# What peers/Makefile builds, and Redis.
PEERS = {
    "go": Peer("Go"),
    "tokio": Peer("Tokio", RUST),
    "boost-fiber": Peer("Boost.Fiber", ("g++", "libboost-fiber-dev=boost/fiber/policy.hpp")),
    "epoll-loop": Peer("bare epoll loop"),
    "pthreads": Peer("pthreads"),
    "bare": Peer("bare calls"),
    "crossbeam": Peer("crossbeam", RUST),
    "moodycamel": Peer("moodycamel", ("g++", "libconcurrentqueue-dev")),
    "mutex-queue": Peer("mutex queue"),
    "hs-chan": Peer("Haskell Chan", ("ghc",)),
    "hs-stm": Peer("Haskell STM", ("ghc",)),
    "redis": Peer("Redis", ("redis-server",)),
}

# What CMakeLists.txt builds. cml-green is cml-static with green threads in place of pthreads, and cml-plain is
# cml-static on the plain form of an everyday workload.
LIBRARIES = ("cml-static", "cml-shared")
LIBCML = (*LIBRARIES, "cml-green", "cml-plain")
BASELINES = ("c-chan", "c-tqueue")

# Not rivals, but what the kernel, stdio or OpenSSL costs alone.
FLOORS = ("epoll-loop", "bare")

LABELS = {
    "cml-static": "libcml static",
    "cml-shared": "libcml shared",
    "cml-green": "libcml green threads",
    "cml-plain": "plain shape",
    "c-chan": "Chan design in C",
    "c-tqueue": "TQueue design in C",
    **{name: peer.label for name, peer in PEERS.items()},
}


@dataclass(frozen=True)
class Workload:
    name: str
    n: int
    workers: tuple = (1, 2)
    steady: bool = True  # the figure hardly depends on N, so a slow peer may be given a smaller one
    repeats: bool = True  # the figure varies from run to run
    against: str = ""  # the workload of the peers and of cml-plain, where that is another

    def is_among(self, patterns):
        return any(fnmatchcase(self.name, pattern) for pattern in patterns)

    def command(self, program):
        """The executable and the workload's name for it."""
        if program == "cml-green":
            return "cml-static", self.name.replace("queue", "green")
        if program == "cml-plain":
            return "cml-static", self.against
        return program, self.against if self.against and program not in LIBCML else self.name


@dataclass(frozen=True)
class Suite:
    workloads: tuple
    programs: tuple


def _queue(name):
    return Workload(f"queue{name}", 4_000_000, workers=(2,))


def _read_table(name):
    """The rows of a file of tab-separated values, without its comments and header."""
    return [line.split("\t") for line in (BENCH / name).read_text().splitlines() if not line.startswith("#")][1:]


def _mixed(name, n, workers):
    return Workload(name, int(n), tuple(map(int, workers.split(","))), steady=False)


def _everyday(plain, *forms):
    return (Workload(plain + form, 1_000_000, against=plain) for form in forms)


SUITES = {
    "green": Suite(
        (
            Workload("pingpong", 1_000_000),
            Workload("ring", 1_000_000),
            Workload("timeout", 1_000_000),
            Workload("select4", 1_000_000),
            Workload("selectboth", 1_000_000),
            Workload("branch4", 1_000_000, against="select4"),
            Workload("mpmc", 4_000_000),
            Workload("sieve", 3_000, steady=False),
            Workload("spawn", 1_000_000),
            Workload("skynet", 1_000_000, steady=False),
            Workload("pool", 100_000),
            Workload("sleepers", 100_000, steady=False),
            Workload("parked", 200_000, repeats=False),
            Workload("echo", 200_000, workers=(1,)),
        ),
        (*LIBRARIES, "go", "tokio", "boost-fiber", "epoll-loop"),
    ),
    "queues": Suite(
        tuple(map(_queue, ("1x1", "2x2", "100x100", "solo", "bounded"))),
        (*LIBRARIES, "crossbeam", "moodycamel", "mutex-queue", "hs-chan", "hs-stm"),
    ),
    "toolkit": Suite(
        (
            Workload("mutex1", 4_000_000),
            Workload("semaphore", 2_000_000),
            Workload("condition", 1_000_000),
            Workload("mvar", 1_000_000),
            Workload("priority", 2_000_000),
            Workload("mpmc64", 4_000_000, against="mpmc"),
            Workload("ticker", 100_000, steady=False),
            *(
                Workload(f"{calls}-{kind}", 100_000, workers=(1,))
                for kind in ("bounded", "unbounded", "broadcast")
                for calls in ("single", "batch")
            ),
        ),
        (*LIBRARIES, "go"),
    ),
    "calls": Suite(
        (
            *(Workload(name, 500_000) for name in ("join", "cancel", "call", "race", "any4")),
            Workload("joinunder", 500_000, against="join"),
            *(Workload(name, 4_000_000, workers=(1,)) for name in ("defer", "value")),
            Workload("cutoff", 256_000, workers=(1,)),
        ),
        (*LIBRARIES, "go", "tokio"),
    ),
    "mixed": Suite(
        tuple(_mixed(*row) for row in _read_table("mixed.tsv")),
        ("cml-static", "go", "tokio", "pthreads", "bare"),
    ),
    "kv": Suite(
        (
            *(
                Workload(f"kv-{connections}-{pipeline}{figure}", n, workers=(2,), steady=False)
                for connections in (50, 5000)
                for pipeline, n in ((1, 200_000), (32, 3_200_000))
                for figure in ("", ":p99")
            ),
            Workload("kv-idle", 5000, workers=(2,), repeats=False),
        ),
        ("cml-static", "go", "redis"),
    ),
    "everyday": Suite(
        (*_everyday("pp", "-null", "-10s", "-500ms", "-choose-after", "-within"), *_everyday("sel", "+ivar", "+timer")),
        ("cml-static", "cml-plain"),
    ),
    "scaling": Suite(
        tuple(_queue(f"{pairs}x{pairs}") for pairs in (1, 2, 5, 10, 20, 50, 100)),
        ("cml-static", "cml-green", *BASELINES, "hs-chan", "hs-stm"),
    ),
}
DEFAULT_SUITES = ("green", "queues")
# The summary counts these. The rows of the other suites have no peer, or repeat those of the queues.
SUMMARY_SUITES = ("green", "queues", "toolkit", "calls", "mixed", "kv")


@dataclass(frozen=True)
class Target:
    """One cell of targets.tsv, whose comment explains the forms of the text."""

    pattern: str
    workers: int
    text: str
    against: str  # a program, or "best" for the best peer

    @property
    def value(self):
        return float(self.text.removeprefix("<=").removesuffix("x"))

    @property
    def is_ceiling(self):
        return self.text.startswith("<=")

    @property
    def is_relative(self):
        return self.text.endswith("x")

    def applies_to(self, row):
        return row.suite != "scaling" and row.workers == self.workers and fnmatchcase(row.workload, self.pattern)


def read_targets():
    return [
        Target(pattern, workers, text, against)
        for pattern, *texts, against in _read_table("targets.tsv")
        for workers, text in enumerate(texts, 1)
        if text != "-"
    ]
