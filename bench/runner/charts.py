"""Results as SVG charts."""

from .catalog import DEFAULT_SUITES, LABELS, LIBRARIES
from .svg import FAINT, GRID, INK, Drawing, LogScale
from .tables import ratio_text

WIDTH = 820

# From Okabe and Ito's palette, which colour-blind readers can tell apart. A design and its original share a colour.
COLOURS = {
    "cml-static": "#0072b2",
    "cml-shared": "#56b4e9",
    "cml-green": "#0072b2",
    "c-chan": "#d55e00",
    "hs-chan": "#d55e00",
    "c-tqueue": "#009e73",
    "hs-stm": "#009e73",
}
ON_GREEN_THREADS = ("cml-green", "hs-chan", "hs-stm")
SCALING_LABELS = {**LABELS, "cml-static": "libcml pthreads", "hs-stm": "Haskell TQueue"}


def _ratio_legend(drawing, left, y):
    for i, program in enumerate(LIBRARIES):
        drawing.add("rect", x=left + 120 * i, y=y - 9, width=14, height=9, fill=COLOURS[program])
        drawing.text(left + 120 * i + 20, y, LABELS[program])
    drawing.line([(left + 250, y - 12), (left + 250, y + 3)], INK, 2)
    drawing.text(left + 258, y, "target")


def _goal(row, targets):
    """The row's target against the best peer, or None."""
    return next((target for target in targets if target.applies_to(row) and target.against == "best"), None)


def ratios(rows, targets):
    """A pair of bars for each row, from 1x to libcml's ratio to the best peer."""
    left, right, top, pitch, bar = 190, WIDTH - 230, 104, 22, 8
    bottom = top + pitch * len(rows)
    subtitle = "Times as fast, on a logarithmic scale. Bars to the left of 1x are losses."
    drawing = Drawing(WIDTH, bottom + 32, "libcml against the best peer of each workload", subtitle)
    _ratio_legend(drawing, left, 72)
    goals = [_goal(row, targets) for row in rows]
    values = [row.ratio(program) for row in rows for program in LIBRARIES] + [goal.value for goal in goals if goal]
    x = LogScale.around([1, *values], left, right)
    for tick in x.ticks():
        drawing.line([(x(tick), top - 4), (x(tick), bottom)], FAINT if tick == 1 else GRID)
        for y in (top - 10, bottom + 16):
            drawing.text(x(tick), y, f"{tick:g}x", "middle", FAINT)
    columns = {program: right + 58 + 54 * i for i, program in enumerate(LIBRARIES)}
    for program, column in columns.items():
        drawing.text(column, top - 10, program.removeprefix("cml-"), "end", FAINT)
    drawing.text(right + 128, top - 10, "best peer", fill=FAINT)

    for index, (row, goal) in enumerate(zip(rows, goals)):
        middle = top + pitch * (index + 0.5)
        if index == 0 or rows[index - 1].workload != row.workload:
            drawing.line([(16, middle - pitch / 2), (WIDTH - 16, middle - pitch / 2)], GRID)
            drawing.text(16, middle + 4, row.workload)
        threads = "pthreads" if row.suite == "queues" else f"{row.workers} worker{'s' * (row.workers > 1)}"
        drawing.text(left - 10, middle + 4, threads, "end", FAINT)
        for i, program in enumerate(LIBRARIES):
            start, end = sorted([x(1), x(row.ratio(program))])
            drawing.add("rect", x=start, y=middle + bar * (i - 1), width=end - start, height=bar, fill=COLOURS[program])
            drawing.text(columns[program], middle + 4, ratio_text(row.ratio(program)), "end")
        if goal:
            drawing.line([(x(goal.value), middle - bar - 1), (x(goal.value), middle + bar + 1)], INK, 2)
        drawing.text(right + 128, middle + 4, LABELS[row.best_peer()], fill=FAINT)
    return str(drawing)


def _spaced(heights, gap):
    """The heights by name, moved down as far as needed to keep the gap between them."""
    placed = {}
    lowest = float("-inf")
    for name in sorted(heights, key=heights.get):
        lowest = placed[name] = max(heights[name], lowest + gap)
    return placed


def scaling(rows):
    """A line for each queue: its time for a message against the number of writers and readers."""
    left, right, top, bottom = 70, WIDTH - 190, 70, 420
    subtitle = "Nanoseconds a message; lower is better. Both scales are logarithmic. Dashed lines are green threads."
    drawing = Drawing(WIDTH, bottom + 56, "One unbounded queue under more and more threads", subtitle)
    pairs = [int(row.workload.rpartition("x")[2]) for row in rows]
    series = {}
    for count, row in zip(pairs, rows):
        for program in filter(row.median, row.cells):
            series.setdefault(program, []).append((count, row.median(program)))
    x = LogScale(min(pairs), max(pairs), left, right)
    y = LogScale.around([value for points in series.values() for _, value in points], bottom, top)
    for tick in y.ticks():
        drawing.line([(left, y(tick)), (right, y(tick))], GRID)
        drawing.text(left - 10, y(tick) + 4, f"{tick:,g}", "end", FAINT)
    for count in pairs:
        drawing.line([(x(count), top), (x(count), bottom)], GRID)
        drawing.text(x(count), bottom + 20, f"{count}x{count}", "middle", FAINT)
    drawing.text((left + right) / 2, bottom + 42, "writers x readers", "middle", FAINT)

    label_heights = _spaced({program: y(points[-1][1]) for program, points in series.items()}, 15)
    for program, points in series.items():
        colour, height = COLOURS[program], label_heights[program]
        dashes = {"stroke_dasharray": "6 4"} if program in ON_GREEN_THREADS else {}
        places = [(x(count), y(value)) for count, value in points]
        drawing.line(places, colour, 2, **dashes)
        for cx, cy in places:
            drawing.add("circle", cx=cx, cy=cy, r=3, fill=colour)
        drawing.line([(right + 12, height), (right + 38, height)], colour, 2, **dashes)
        drawing.text(right + 44, height + 4, SCALING_LABELS[program])
    return str(drawing)


def all_charts(results, targets):
    """Each chart that the results can fill, by name, as (description, SVG)."""

    def has_ratios(row):
        target = _goal(row, targets)
        return all(map(row.ratio, LIBRARIES)) and not (target and target.is_ceiling)

    charts = {}
    if rows := list(filter(has_ratios, results.of_suite(*DEFAULT_SUITES))):
        charts["ratios"] = "libcml's speed as a multiple of the best peer's", ratios(rows, targets)
    if len(rows := results.of_suite("scaling")) > 1:
        charts["scaling"] = "The time for a message against the number of writers and readers", scaling(rows)
    return charts
