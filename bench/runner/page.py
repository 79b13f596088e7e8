"""Puts the tables and charts into the marked regions of a Markdown page."""

import re

from . import BenchError, note
from .charts import all_charts
from .tables import all_tables

REGION = re.compile(r"(<!-- bench:([\w-]+) -->).*?(<!-- /bench:\2 -->)", re.DOTALL)


def publish(results, targets, page):
    """Rewrites the page's regions. The charts and the data go in a folder beside it, named as the page is."""
    text = page.read_text()
    folder = page.with_suffix("")
    charts = all_charts(results, targets)
    contents = all_tables(results, targets)
    for name, (description, _) in charts.items():
        contents[f"{name}-chart"] = f"![{description}]({folder.name}/{name}.svg)"

    # Figures left from another measurement would stand under the wrong versions and hardware.
    regions = {found[2] for found in REGION.finditer(text)}
    if unfilled := regions - contents.keys():
        raise BenchError(f"the results have nothing for these regions of {page}: {', '.join(sorted(unfilled))}")
    if unused := contents.keys() - regions:
        note(f"{page} has no region for: {', '.join(sorted(unused))}")

    results.save(folder / "results.json")
    for name, (_, svg) in charts.items():
        (folder / f"{name}.svg").write_text(svg)
    page.write_text(REGION.sub(lambda found: f"{found[1]}\n\n{contents[found[2]]}\n\n{found[3]}", text))
    note(f"Wrote {page} and {folder}/")
