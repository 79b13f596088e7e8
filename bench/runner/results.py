"""What a measurement found, and the JSON file that holds it."""

import json
import re
import statistics
from dataclasses import asdict, dataclass, field

from . import BenchError
from .catalog import FLOORS, LIBCML, SUITES


@dataclass
class Cell:
    """One program on one workload."""

    n: int
    samples: list = field(default_factory=list)
    unit: str = ""
    problem: str = ""  # why there are no samples: one of the following

    ABSENT = "absent"
    TOO_SLOW = "too slow"
    FAILED = "FAILED"

    @property
    def median(self):
        return statistics.median(self.samples)

    @property
    def spread(self):
        """Half the range of the samples, as a fraction of their median."""
        return (max(self.samples) - min(self.samples)) / 2 / self.median if self.median else 0


@dataclass
class Row:
    suite: str
    workload: str
    workers: int
    n: int
    cells: dict  # by program
    stamp: str = ""  # libcml's revision, and the date

    @property
    def key(self):
        return self.suite, self.workload, self.workers

    @property
    def unit(self):
        return next((cell.unit for cell in self.cells.values() if cell.unit), "")

    def median(self, program):
        cell = self.cells.get(program)
        return cell.median if cell and cell.samples else None

    def peers(self):
        """The rivals that have a figure."""
        return [name for name, cell in self.cells.items() if name not in (*LIBCML, *FLOORS) and cell.samples]

    def best_peer(self):
        return min(self.peers(), key=self.median, default=None)

    def ratio(self, program, other=None):
        """How many times as fast as the other program, or else the best peer, the program is."""
        theirs, own = self.median(other or self.best_peer()), self.median(program)
        return theirs / own if theirs and own else None

    def yardstick(self, target):
        """The program that the target compares libcml with."""
        return self.best_peer() if target.against == "best" else target.against

    def attained(self, target, program):
        """What the program reaches, in the terms of the target; None where that is unknown."""
        if not target.is_relative:
            return self.median(program)
        ratio = self.ratio(program, self.yardstick(target))
        return 1 / ratio if ratio and target.is_ceiling else ratio

    def meets(self, target, program):
        """Whether the program reaches the target; None where that is unknown."""
        figure = self.attained(target, program)
        if figure is None:
            return None
        return figure <= target.value if target.is_ceiling else figure >= target.value


@dataclass
class Results:
    hardware: dict
    versions: dict
    rows: list = field(default_factory=list)
    wide: list = field(default_factory=list)  # the wide program's table, header first
    wide_stamp: str = ""

    def of_suite(self, *suites):
        return [row for row in self.rows if row.suite in suites]

    def merge(self, newer):
        """Takes in newer results, whose rows replace those of the same name."""
        if newer.hardware != self.hardware:
            raise BenchError("the results to merge with come from another machine")
        self.versions.update(newer.versions)
        order = [(name, workload.name) for name, suite in SUITES.items() for workload in suite.workloads]
        rows = {row.key: row for row in self.rows + newer.rows if row.key[:2] in order}
        self.rows = sorted(rows.values(), key=lambda row: (order.index(row.key[:2]), row.workers))
        if newer.wide:
            self.wide, self.wide_stamp = newer.wide, newer.wide_stamp

    def save(self, path):
        text = json.dumps(asdict(self), indent=1)
        # A line for each innermost list or object keeps the file short and its diffs readable.
        for innermost in (r"\[[^][{}]*\]", r'\{\s*"n"[^{}]*\}'):
            text = re.sub(innermost, lambda found: json.dumps(json.loads(found[0])), text)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")

    @classmethod
    def load(cls, path):
        try:
            results = cls(**json.loads(path.read_text()))
            results.rows = [Row(**row) for row in results.rows]
            for row in results.rows:
                row.cells = {program: Cell(**cell) for program, cell in row.cells.items()}
        except (OSError, ValueError, TypeError) as error:
            raise BenchError(f"cannot read results from {path}: {error}") from error
        return results
