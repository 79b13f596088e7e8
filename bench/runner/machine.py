"""Describes the hardware and the versions that a result depends on."""

import os
import platform
import re
from pathlib import Path

from . import ROOT
from .build import output_of


def _find(pattern, text):
    found = re.search(pattern, text, re.MULTILINE)
    return found.group(1) if found else ""


def _read(path):
    return path.read_text() if path.exists() else ""


def hardware():
    cpu = output_of("env", "LC_ALL=C", "lscpu")
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    family, model = _find(r"^CPU family:\s*(.+)", cpu), _find(r"^Model:\s*(.+)", cpu)
    details = [platform.machine(), *([f"family {family}, model {model}"] if family else [])]
    return {
        "Processor": _find(r"^Model name:\s*(.+)", cpu) + f" ({', '.join(details)})",
        "Cores": str(len(os.sched_getaffinity(0))),
        "Memory": f"{memory / 2**30:.0f} GiB",
        "Hypervisor": _find(r"^Hypervisor vendor:\s*(.+)", cpu) or "none",
        "System": _find(r'^PRETTY_NAME="(.+)"', _read(Path("/etc/os-release"))),
        "Kernel": "Linux " + _find(r"^([\d.]+)", platform.release()),
        "C library": " ".join(platform.libc_ver()).strip() or "unknown",
    }


def versions(folder, programs):
    """The compilers and libraries behind those programs in the build folder."""

    def first_line(*command):
        return output_of(*command).partition("\n")[0]

    def crates(*names):
        lock = _read(folder / "rust/Cargo.lock")
        found = (name + " " + _find(rf'^name = "{name}"\nversion = "(.+)"', lock) for name in names)
        return ", ".join([*found, "rustc " + _find(r"rustc (\S+)", output_of("rustc", "--version"))])

    def package(name):
        return output_of("dpkg-query", "--show", "--showformat=${Version}", name) or "unknown"

    def go():
        # The program names the release that built it, whichever Go is on PATH now.
        return re.search(rb"\xff Go buildinf:.{18}.go(1[\d.]*\d)", (folder / "bin/go").read_bytes(), re.S)[1].decode()

    def ghc():
        stm = output_of("ghc-pkg", "field", "stm", "version", "--simple-output")
        return f"{output_of('ghc', '--numeric-version')}, stm {stm}"

    cc = _find(r"^CMAKE_C_COMPILER:\w+=(.+)", _read(folder / "CMakeCache.txt"))
    sources = [
        ("go", "Go", go),
        ("tokio", "Tokio", lambda: crates("tokio", "flume", "async-channel")),
        ("crossbeam", "crossbeam", lambda: crates("crossbeam-channel")),
        ("boost-fiber", "Boost.Fiber", lambda: package("libboost-fiber-dev")),
        ("moodycamel", "moodycamel", lambda: package("libconcurrentqueue-dev")),
        ("hs-stm", "GHC", ghc),
        ("redis", "Redis", lambda: _find(r"v=(\S+)", output_of("redis-server", "--version"))),
    ]
    peers = {label: describe() for program, label, describe in sources if program in programs}
    return {"C compiler": first_line(cc, "--version"), **peers}


def revision():
    """The commit of libcml, marked if the library's sources differ from it."""
    commit = output_of("git", "-C", ROOT, "rev-parse", "--short", "HEAD") or "unknown"
    changed = output_of("git", "-C", ROOT, "status", "--porcelain", "--", "src", "include")
    return commit + ("+changes" if changed else "")
