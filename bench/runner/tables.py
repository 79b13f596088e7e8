"""Results as tables, in Markdown that also lines up on a terminal."""

from .catalog import FLOOR, LABELS, LIBRARIES, MOST_OVER_FLOOR, SUITES, TARGET_SUITES
from .results import Cell

FOOTNOTES = {
    "±": "± is half the range of the runs; a figure without it comes from one run.",
    "†": "† ran with a smaller N, after passing the time limit.",
}


def _table(header, rows, left=(0,)):
    """The columns in left are aligned left, and the others right."""
    widths = [max(3, *map(len, column)) for column in zip(header, *rows)]

    def line(fields):
        padded = (text.ljust(widths[i]) if i in left else text.rjust(widths[i]) for i, text in enumerate(fields))
        return "| " + " | ".join(padded) + " |"

    rule = ["-" * width if i in left else "-" * (width - 1) + ":" for i, width in enumerate(widths)]
    body = "\n".join(map(line, [header, rule, *rows]))
    footnotes = " ".join(text for mark, text in FOOTNOTES.items() if mark in body)
    return f"{body}\n\n{footnotes}".rstrip()


def figure_text(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}"


def ratio_text(ratio):
    return "-" if ratio is None else f"{ratio:.{1 if ratio >= 10 else 2}f}x"


def _cell_text(row, program):
    cell = row.cells.get(program)
    if cell is None or cell.problem == Cell.ABSENT:
        return "-"
    if not cell.samples:
        return cell.problem
    spread = f" ±{cell.spread:.0%}" if len(cell.samples) > 1 else ""
    return figure_text(cell.median) + spread + (" †" if cell.n != row.n else "")


def _verdict(row, target):
    reached = {program: row.meets(target, program) for program in LIBRARIES} if target else {}
    if not reached or None in reached.values():
        return "-"
    short = [program.removeprefix("cml-") for program, met in reached.items() if not met]
    return "yes" if not short else "no" if len(short) == len(reached) else f"not {short[0]}"


def _beside_floor(row):
    floor = row.median(FLOOR)
    costs = (f"{LABELS[name]} {ratio_text(row.median(name) / floor)}" for name in LIBRARIES if row.median(name))
    return (
        f"The {LABELS[FLOOR]} takes {figure_text(floor)} {row.unit} on {row.workload}. As multiples of that, "
        f"with a target of at most {MOST_OVER_FLOOR}x: {', '.join(costs)}."
    )


def summary(rows, targets):
    """libcml beside the best peer and the target."""
    header = ["Workload", "Workers", "Unit", "Static", "Shared", "Best peer", "Its figure"]
    header += ["Static ratio", "Shared ratio", "Target", "Met"]
    lines = []
    for row in rows:
        best, target = row.best_peer(), targets.get((row.workload, row.workers))
        lines.append(
            [row.workload, str(row.workers), row.unit, *(_cell_text(row, program) for program in LIBRARIES)]
            + [LABELS.get(best, "-"), _cell_text(row, best)]
            + [*(ratio_text(row.ratio(program)) for program in LIBRARIES), str(target or "-"), _verdict(row, target)]
        )
    met = sum(line[-1] == "yes" for line in lines)
    judged = sum(line[-1] != "-" for line in lines)
    table = _table(header, lines, left=(0, 2, 5, 10))
    tally = [f"Both libraries meet the target in {met} of {judged} rows."] if judged else []
    return "\n\n".join([table, *tally, *(_beside_floor(row) for row in rows if row.median(FLOOR))])


def every_program(rows):
    """The figures of all programs of one suite."""
    programs = [name for name in SUITES[rows[0].suite].programs if any(name in row.cells for row in rows)]
    lines = [
        [row.workload, str(row.workers), f"{row.n:,}", row.unit, *(_cell_text(row, name) for name in programs)]
        for row in rows
    ]
    return _table(["Workload", "Workers", "N", "Unit", *(LABELS[name] for name in programs)], lines, left=(0, 3))


def wide(table):
    """The wide program's table, with each size, ten times it and the growth in one row."""
    header, *rest = table
    lines = []
    for name, size, unit, *figures in rest:
        if size != "growth":
            lines.append([name, size, unit, *figures])
            continue
        large, small = lines.pop(), lines.pop()
        steps = zip(small[3:], large[3:], figures)
        joined = [
            "-" if before == after == "-" else f"{before} → {after} ({growth})" for before, after, growth in steps
        ]
        lines.append([name, f"{small[1]} → {large[1]} ({unit})", small[2], *joined])
    return _table(["Shape", "Size", *header[2:]], lines, left=(0, 1, 2))


def setup(results):
    stamps = sorted({row.stamp for row in results.rows} | {results.wide_stamp} - {""})
    facts = {**results.hardware, "libcml": "; ".join(stamps), **results.versions}
    return _table(["Part", "What was used"], [list(fact) for fact in facts.items()], left=(0, 1))


def all_tables(results, targets):
    """Each table that the results can fill, by the name of its region in the page."""
    tables = {"setup": setup(results)}
    if results.wide:
        tables["wide"] = wide(results.wide)
    for suite in SUITES:
        if rows := results.of_suite(suite):
            tables[suite] = every_program(rows)
    if rows := results.of_suite(*TARGET_SUITES):
        tables["summary"] = summary(rows, targets)
    return tables
