"""Gets the toolchains, and builds the programs into FOLDER/bin."""

import os
import re
import shutil
import subprocess
import sys

from . import BENCH, ROOT, BenchError, note
from .catalog import PEERS

GO_WANTED = (1, 26)
JOBS = str(len(os.sched_getaffinity(0)))


def output_of(*command):
    """What the command prints, or "" if it is missing or fails."""
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return ""


def _succeeds(*command):
    """Shows the command's output only if it fails."""
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode != 0:
        note(done.stdout)
    return done.returncode == 0


def _need(*packages):
    return subprocess.run([ROOT / "scripts/need", *packages], stdout=sys.stderr).returncode == 0


def _go_version(go):
    found = re.search(r"go(\d+)\.(\d+)", output_of(go, "version"))
    return tuple(map(int, found.groups())) if found else ()


def _find_go(folder):
    """A recent Go if there is a way to get one, else None. Old releases would flatter libcml."""
    private = folder / "go/bin/go"
    wanted = "{}.{}".format(*GO_WANTED)
    for go in ("go", private):
        if _go_version(go) >= GO_WANTED:
            return go
    if shutil.which("micromamba"):
        note(f"Installing Go from conda-forge into {folder / 'go'}")
        channel = ("--override-channels", "--channel", "conda-forge")
        if _succeeds("micromamba", "create", "--yes", "--prefix", folder / "go", *channel, f"go-nocgo>={wanted}"):
            return private
    note(f"Found no Go {wanted}: put it, or micromamba to fetch it, on PATH.")
    return None


def _make_peer(folder, name, *variables):
    return _succeeds("make", "-C", BENCH / "peers", f"BUILD={folder}", *variables, name)


def _build_peer(folder, name):
    if name == "go":
        go = _find_go(folder)
        return go is not None and _make_peer(folder, name, f"GO={go}")
    return _need(*PEERS[name].packages) and (name == "redis" or _make_peer(folder, name))


def build(folder, programs):
    """Builds libcml's programs, and the peers among the given ones. Returns the peers that it could not."""
    note(f"Building in {folder}")
    options = ("-DCMAKE_BUILD_TYPE=Release", "-DCML_BUILD_BENCH=ON", "-DCML_BUILD_EXAMPLES=ON", "-DBUILD_TESTING=OFF")
    if not (
        _need("gcc=" + os.environ.get("CC", "cc").split()[0], "libc6-dev=stdio.h", "cmake", "make")
        and _need("openssl", "libssl-dev=openssl/ssl.h", "redis-tools=redis-benchmark")
        and _succeeds("cmake", "-S", ROOT, "-B", folder, *options)
        and _succeeds("cmake", "--build", folder, "--parallel", JOBS)
        and _make_peer(folder, "fixtures")
    ):
        raise BenchError("could not build libcml's programs")
    missing = [name for name in PEERS if name in programs and not _build_peer(folder, name)]
    for name in missing:
        note(f"Could not build {name}, so the comparison leaves it out.")
    return missing
