"""Decides what runs when. Every round goes through all programs, so that a slow minute hits them alike."""

import time
from dataclasses import dataclass

from . import note
from .catalog import FLOORS, LIBCML, SUITES, Workload
from .protocol import NoFigure, run_once
from .results import Cell, Row

# A peer this many times as slow as the best cannot decide a ratio, so it is rerun only while it has cost little.
FAR_SLOWER = 2
LITTLE_SECONDS = 0.7
# A peer that passes the time limit gets one more chance, with N divided by this.
SHRINK = 40
# Only a hang should stop libcml: its figure is wanted however bad it is.
LIBCML_SECONDS = 60


@dataclass
class Job:
    """The runs behind one cell, which several rows may share."""

    program: str
    workload: Workload
    workers: int
    cell: Cell
    seconds: float = 0
    last_round: int = 0

    def is_due(self, round_number, row):
        if self.cell.problem or self.last_round == round_number:
            return False
        if not self.cell.samples:
            return True
        if not self.workload.repeats:
            return False
        if self.program in (*LIBCML, *FLOORS) or self.seconds < LITTLE_SECONDS:
            return True
        return min(self.cell.samples) < FAR_SLOWER * row.median(row.best_peer())

    def run(self, binaries, limit, may_shrink=True):
        executable, name = self.workload.command(self.program)
        is_libcml = self.program in LIBCML
        start = time.monotonic()
        try:
            figure, self.cell.unit = run_once(
                binaries / executable, name, self.cell.n, self.workers, LIBCML_SECONDS if is_libcml else limit
            )
            self.cell.samples.append(figure)
            self.seconds += time.monotonic() - start
        except NoFigure as stop:
            self.seconds += time.monotonic() - start
            problem = stop.args[0]
            if problem != Cell.TOO_SLOW or is_libcml:
                self.cell.samples.clear()
                self.cell.problem = Cell.FAILED if problem == Cell.TOO_SLOW else problem
            elif not self.cell.samples and self.workload.steady and may_shrink:
                self.cell.n = max(1, self.cell.n // SHRINK)
                self.run(binaries, limit, may_shrink=False)
            else:
                self.cell.problem = problem  # earlier samples stand, but it is not run again


def plan(suites, names, workers, shrink):
    """Returns (row, jobs) for the workloads of those suites; for all where names or workers is empty."""
    jobs = {}
    rows = []
    for suite in suites:
        for workload in SUITES[suite].workloads:
            n = max(1, workload.n // shrink)
            for count in workload.workers:
                if (names and not workload.is_among(names)) or (workers and count != workers):
                    continue
                own = [
                    jobs.setdefault((*workload.command(program), count), Job(program, workload, count, Cell(n)))
                    for program in SUITES[suite].programs
                ]
                rows.append((Row(suite, workload.name, count, n, {job.program: job.cell for job in own}), own))
    return rows


def _libcml_lacks(row):
    return row.cells["cml-static"].problem == Cell.ABSENT


def measure(planned, programs, binaries, runs, limit):
    """Fills in the planned cells of those programs, and returns the rows for which libcml has a workload."""
    start = time.monotonic()
    for round_number in range(1, runs + 1):
        note(f"Round {round_number} of {runs}, after {time.monotonic() - start:.0f} s")
        for row, jobs in planned:
            # Each round starts with another program, so that none always follows the same one.
            first = (round_number - 1) % len(jobs)
            for job in jobs[first:] + jobs[:first]:
                if job.program in programs and not _libcml_lacks(row) and job.is_due(round_number, row):
                    job.last_round = round_number
                    job.run(binaries, limit)
    note(f"Measured in {time.monotonic() - start:.0f} s")
    for row, _ in planned:
        row.cells = {program: cell for program, cell in row.cells.items() if program in programs}
        if _libcml_lacks(row):
            note(f"libcml's program has no {row.workload}, so the tables leave it out.")
    return [row for row, _ in planned if not _libcml_lacks(row)]
