"""Results as tables, in Markdown that also lines up on a terminal."""

from .catalog import LABELS, LIBRARIES, SUITES, SUMMARY_SUITES
from .results import Cell

# The columns of the summary, each with the least ratio that it counts. Runs differ by about 5%, so that much is level.
LEVEL = 0.95
STANDINGS = {"2x or better": 2, "Ahead": 1.05, "Level": LEVEL, "Behind": 0}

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


def _standing(row):
    return next(name for name, least in STANDINGS.items() if row.ratio("cml-static") >= least)


def _peers_of(rows):
    return ", ".join(dict.fromkeys(LABELS[name] for row in rows for name in row.peers()))


def summary(rows):
    """How many rows of each suite stand where, beside the best peer of each row."""
    groups = {suite: [row for row in rows if row.suite == suite] for suite in SUMMARY_SUITES}
    lines = []
    for name, group in [*groups.items(), ("all", rows)]:
        if standings := list(map(_standing, group)):
            peers = "" if name == "all" else _peers_of(group)
            lines.append([name, peers, str(len(group)), *(str(standings.count(column)) for column in STANDINGS)])
    return _table(["Suite", "Peers", "Rows", *STANDINGS], lines, left=(0, 1))


def behind(rows):
    """The rows in which a peer is faster, worst first."""
    lines = []
    for row in sorted(rows, key=lambda row: row.ratio("cml-static")):
        ratio, best = row.ratio("cml-static"), row.best_peer()
        if ratio < LEVEL:
            figures = [_cell_text(row, "cml-static"), LABELS[best], _cell_text(row, best), ratio_text(ratio)]
            lines.append([row.workload, str(row.workers), row.unit, *figures])
    if not lines:
        return "No row is behind."
    return _table(["Workload", "Workers", "Unit", "libcml", "Best peer", "Its figure", "Ratio"], lines, left=(0, 2, 4))


def _verdict(row, target):
    reached = {program: row.meets(target, program) for program in LIBRARIES if program in row.cells}
    if None in reached.values():
        return "-"
    short = [program.removeprefix("cml-") for program, met in reached.items() if not met]
    return "yes" if not short else "no" if len(short) == len(reached) else f"not {short[0]}"


def _attained_text(row, target, program):
    return ratio_text(row.attained(target, program)) if target.is_relative else _cell_text(row, program)


def beside_targets(goals):
    """For each (row, target), what the static and the shared library reach."""
    lines = []
    for row, target in goals:
        other = row.yardstick(target)
        figures = [_cell_text(row, "cml-static"), LABELS.get(other, "-"), _cell_text(row, other)]
        attained = [_attained_text(row, target, program) for program in LIBRARIES]
        goal = target.text.replace("<=", "at most ")
        lines.append([row.workload, str(row.workers), row.unit, *figures, *attained, goal, _verdict(row, target)])
    header = ["Workload", "Workers", "Unit", "libcml", "Against", "Its figure", "Static", "Shared", "Target", "Met"]
    met = sum(line[-1] == "yes" for line in lines)
    judged = sum(line[-1] != "-" for line in lines)
    tally = [f"libcml meets {met} of {judged} targets."] if judged else []
    return "\n\n".join([_table(header, lines, left=(0, 2, 4, 9)), *tally])


def every_program(rows):
    """Every program's figures in one suite, and libcml's ratio to the best peer or its cost over the plain shape."""
    programs = [name for name in SUITES[rows[0].suite].programs if any(name in row.cells for row in rows)]
    has_plain = "cml-plain" in programs
    lines = [
        [row.workload, str(row.workers), f"{row.n:,}", row.unit, *(_cell_text(row, name) for name in programs)]
        + [ratio_text(row.ratio("cml-plain", "cml-static") if has_plain else row.ratio("cml-static"))]
        for row in rows
    ]
    labels = [*(LABELS[name] for name in programs), "Cost" if has_plain else "Ratio"]
    return _table(["Workload", "Workers", "N", "Unit", *labels], lines, left=(0, 3))


def _step_text(before, after, growth):
    if before == after == "-":
        return "-"
    return f"{before} → {after}" + (f" ({growth})" if growth != "-" else "")


def wide(table):
    """The wide program's table, with each size, ten times it and the growth in one row."""
    header, *rest = table
    lines = []
    for name, size, unit, *figures in rest:
        if size != "growth":
            lines.append([name, size, unit, *figures])
            continue
        large, small = lines.pop(), lines.pop()
        joined = map(_step_text, small[3:], large[3:], figures)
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
    if goals := [(row, target) for row in results.rows for target in targets if target.applies_to(row)]:
        tables["targets"] = beside_targets(goals)
    if rows := [row for row in results.of_suite(*SUMMARY_SUITES) if row.ratio("cml-static")]:
        tables["behind"], tables["summary"] = behind(rows), summary(rows)
    return tables
