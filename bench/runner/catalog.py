"""The programs, the workloads, the suites and the targets."""

from dataclasses import dataclass

from . import BENCH


@dataclass(frozen=True)
class Peer:
    label: str
    packages: tuple = ()  # as scripts/need takes them


RUST = (
    "cargo",
    *(f"librust-{crate}-dev" for crate in ("tokio", "flume", "async-channel", "crossbeam-channel", "libc")),
)

# What peers/Makefile builds.
PEERS = {
    "go": Peer("Go"),
    "tokio": Peer("Tokio", RUST),
    "boost-fiber": Peer("Boost.Fiber", ("g++", "libboost-fiber-dev=boost/fiber/policy.hpp")),
    "epoll-loop": Peer("bare epoll loop"),
    "crossbeam": Peer("crossbeam", RUST),
    "moodycamel": Peer("moodycamel", ("g++", "libconcurrentqueue-dev")),
    "mutex-queue": Peer("mutex queue"),
    "hs-chan": Peer("Haskell Chan", ("ghc",)),
    "hs-stm": Peer("Haskell STM", ("ghc",)),
}

# What CMakeLists.txt builds. cml-green is cml-static, with green threads in place of pthreads.
LIBRARIES = ("cml-static", "cml-shared")
LIBCML = (*LIBRARIES, "cml-green")
BASELINES = ("c-chan", "c-tqueue")

# Not a rival, but what the kernel alone costs. libcml's figure is to stay within this many times its figure.
FLOOR = "epoll-loop"
MOST_OVER_FLOOR = 1.05

LABELS = {
    "cml-static": "libcml static",
    "cml-shared": "libcml shared",
    "cml-green": "libcml green threads",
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
    against: str = ""  # the peers' workload, where that is another

    def command(self, program):
        """The executable and the workload's name for it."""
        if program == "cml-green":
            return "cml-static", self.name.replace("queue", "green")
        return program, self.against if self.against and program not in LIBCML else self.name


@dataclass(frozen=True)
class Suite:
    workloads: tuple
    programs: tuple


def _queue(name):
    return Workload(f"queue{name}", 4_000_000, workers=(2,))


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
        (*LIBRARIES, "go", "tokio", "boost-fiber", FLOOR),
    ),
    "queues": Suite(
        tuple(map(_queue, ("1x1", "2x2", "100x100", "solo", "bounded"))),
        (*LIBRARIES, "crossbeam", "moodycamel", "mutex-queue", "hs-chan", "hs-stm"),
    ),
    "toolkit": Suite(
        (
            Workload("mutex1", 4_000_000),
            Workload("mutex4", 4_000_000),
            Workload("semaphore", 2_000_000),
            Workload("condition", 1_000_000),
            Workload("barrier", 1_000_000),
            Workload("mvar", 1_000_000),
            Workload("broadcast", 4_000_000),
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
    "scaling": Suite(
        tuple(_queue(f"{pairs}x{pairs}") for pairs in (1, 2, 5, 10, 20, 50, 100)),
        ("cml-static", "cml-green", *BASELINES, "hs-chan", "hs-stm"),
    ),
}
TARGET_SUITES = ("green", "queues")


@dataclass(frozen=True)
class Target:
    value: float
    is_ceiling: bool  # a bound on libcml's own figure; otherwise the least ratio to the best peer

    def __str__(self):
        return f"<= {self.value:,.0f}" if self.is_ceiling else f"{self.value:g}x"


def read_targets():
    """The targets by (workload, workers)."""
    lines = (BENCH / "targets.tsv").read_text().splitlines()
    header, *rows = (line.split("\t") for line in lines if not line.startswith("#"))
    return {
        (workload, int(workers)): Target(float(text.removeprefix("<=")), text.startswith("<="))
        for workload, *texts in rows
        for workers, text in zip(header[1:], texts)
        if text != "-"
    }
