"""Runs a benchmark program once."""

import os
import re
import shlex
import signal
import subprocess

from . import BenchError, note
from .kv import run_kv
from .results import Cell

EXIT_NO_WORKLOAD = 3
AUDIT_N = 300_000
AUDIT_SECONDS = 60


class NoFigure(Exception):
    """Its argument is the problem, as a Cell names it."""


def _execute(command, environment, input_path, limit):
    # In a process group of its own, so that a server's client ends with the server.
    with open(input_path, "rb") as source, subprocess.Popen(
        command, env=environment, stdin=source, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as child:
        try:
            output = child.communicate(timeout=limit)[0]
        except BaseException:
            os.killpg(child.pid, signal.SIGKILL)
            raise
    return child.returncode, output


def run_once(executable, workload, n, workers, limit):
    """Returns the figure and its unit, or raises NoFigure."""
    if workload.startswith("kv-"):
        try:
            return run_kv(executable, workload, n, workers)
        except (OSError, subprocess.SubprocessError) as error:
            note(f"{workload} failed for {executable.name}: {error}")
            raise NoFigure(Cell.FAILED) from None
    command = [str(executable), workload, str(n), str(workers)]
    environment = dict(os.environ, BENCH_BIN=str(executable.parent))
    input_path = executable.with_name("lines") if workload == "readlines" else os.devnull
    if workload == "echo":
        cores = sorted(os.sched_getaffinity(0))
        command = ["taskset", "-c", str(cores[0]), *command]
        client = str(executable.with_name("echo-client"))
        environment["ECHO_CLIENT"] = shlex.join(["taskset", "-c", str(cores[-1]), client])
    try:
        status, output = _execute(command, environment, input_path, limit)
    except subprocess.TimeoutExpired:
        raise NoFigure(Cell.TOO_SLOW) from None
    if status == EXIT_NO_WORKLOAD:
        raise NoFigure(Cell.ABSENT)
    answer = re.fullmatch(rf"{re.escape(workload)} (-?[\d.]+) (\S+)\n", output)
    if status != 0 or not answer:
        note(f"{shlex.join(command)} ended with status {status} and printed {output!r}")
        raise NoFigure(Cell.FAILED)
    return float(answer[1]), answer[2]


def audit(executable):
    """Makes sure that a queue gives each value once, and each writer's values in order."""
    for workload in ("audit1x1", "audit3x3", "audit100x100"):
        try:
            run_once(executable, workload, AUDIT_N, 2, AUDIT_SECONDS)
        except NoFigure as problem:
            raise BenchError(f"{executable.name} did not pass {workload}: {problem}") from None


def run_wide(executable):
    """Returns the wide program's table as rows of text, header first."""
    output = subprocess.run([executable], stdout=subprocess.PIPE, text=True).stdout
    if not output:
        raise BenchError("wide printed nothing")
    return [re.split(r" {2,}", line.strip()) for line in output.splitlines()]
