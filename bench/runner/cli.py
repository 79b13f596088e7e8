"""The command line, and the order of the steps."""

import argparse
import datetime
import signal
from pathlib import Path

from . import ROOT, BenchError, machine, note
from .build import build
from .catalog import BASELINES, DEFAULT_SUITES, LIBCML, SUITES, read_targets
from .measure import measure, plan
from .page import publish
from .protocol import audit, run_wide
from .results import Cell, Results
from .tables import all_tables

ALL_SUITES = (*SUITES, "wide")


def _positive(text):
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _parse():
    parser = argparse.ArgumentParser(
        prog="bench/run",
        description="Builds libcml's benchmarks and their peers, runs them interleaved, and prints the comparison.",
    )
    add = parser.add_argument
    add("workloads", nargs="*", metavar="WORKLOAD", help="only these workloads of the suites; * matches any text")
    add("-s", "--suite", action="append", choices=(*ALL_SUITES, "all"), help="may be repeated (green and queues)")
    add("-r", "--runs", type=_positive, default=5, help="runs of each program (5)")
    add("-w", "--workers", type=int, choices=(1, 2), help="only the rows with this many workers")
    add("--no-peers", action="store_true", help="run libcml alone")
    add("--shrink", type=int, choices=(1, 10, 100), default=1, help="divide every N, for a quick trial (1)")
    add("--limit", type=_positive, default=3, metavar="SECONDS", help="the time limit of a peer's run (3)")
    add("--build", type=Path, default=ROOT / "build/bench", metavar="FOLDER", help="where to build (build/bench)")
    add("--results", type=Path, metavar="FILE", help="the data file (results.json in the build folder)")
    source = parser.add_mutually_exclusive_group().add_argument
    source("--merge", action="store_true", help="keep the rows of the data file that are not measured again")
    source("--load", action="store_true", help="measure nothing: take the results from the data file")
    add("--publish", action="store_true", help="rewrite the summary, the tables and the charts of the pages")
    add("--page", type=Path, default=ROOT / "docs/performance.md", help="the summary (docs/performance.md)")

    options = parser.parse_args()
    chosen = options.suite or DEFAULT_SUITES
    options.suites = [name for name in ALL_SUITES if name in chosen or "all" in chosen]
    options.build = options.build.resolve()
    options.results = options.results or options.build / "results.json"
    return options


def _plan(options):
    suites = [name for name in options.suites if name in SUITES]
    known = [workload for name in suites for workload in SUITES[name].workloads]
    for pattern in options.workloads:
        if not any(workload.is_among([pattern]) for workload in known):
            names = " ".join(dict.fromkeys(workload.name for workload in known))
            raise BenchError(f"no workload {pattern} in the chosen suites, which have: {names or 'none'}")
    planned = plan(suites, options.workloads, options.workers, options.shrink)
    if not planned and "wide" not in options.suites:
        raise BenchError(f"none of the chosen workloads runs with --workers {options.workers}")
    return planned


def _measure(options):
    planned = _plan(options)
    programs = {name for row, _ in planned for name in row.cells if name in LIBCML or not options.no_peers}
    programs -= set(build(options.build, programs))
    binaries = options.build / "bin"
    results = Results(machine.hardware(), machine.versions(options.build, programs))
    stamp = f"{machine.revision()} on {datetime.date.today()}"
    if "scaling" in options.suites:
        note("Checking the queues for order and conservation")
        for program in ("cml-static", *BASELINES):
            audit(binaries / program)
    if planned:
        results.rows = measure(planned, programs, binaries, options.runs, options.limit)
    for row in results.rows:
        row.stamp = stamp
    if "wide" in options.suites:
        note("Running wide")
        results.wide, results.wide_stamp = run_wide(binaries / "wide"), stamp
    return results


def _any_failed(results):
    problems = [cell.problem for row in results.rows for cell in row.cells.values()]
    return Cell.FAILED in problems or any(Cell.FAILED in line for line in results.wide)


def _run(options):
    targets = read_targets()
    stored = Results.load(options.results) if options.load or options.merge and options.results.exists() else None
    results = stored if options.load else _measure(options)
    print("\n\n".join(all_tables(results, targets).values()), flush=True)
    if not options.load:
        if stored:
            stored.merge(results)
            results = stored
        results.save(options.results)
        note(f"Saved {options.results}")
    if _any_failed(results):
        raise BenchError("a program failed" + (", so nothing is published" if options.publish else ""))
    if options.publish:
        publish(results, targets, options.page)


def main():
    """Returns the exit status. A missed target is a result, and not an error."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the running program is ended too
    try:
        _run(_parse())
    except (BenchError, OSError) as error:
        note(f"bench/run: {error}")
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
