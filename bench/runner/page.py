"""Puts the tables and charts into the marked regions of the Markdown pages."""

import re

from . import BenchError, note
from .charts import all_charts
from .tables import all_tables

REGION = re.compile(r"(<!-- bench:([\w-]+) -->).*?(<!-- /bench:\2 -->)", re.DOTALL)


def publish(results, targets, page):
    """Rewrites the regions of the page NAME.md and of NAME-tables.md. The charts and the data go in the folder NAME."""
    texts = {path: path.read_text() for path in (page, page.with_stem(page.stem + "-tables"))}
    pages = " and ".join(map(str, texts))
    folder = page.with_suffix("")
    charts = all_charts(results, targets)
    contents = all_tables(results, targets)
    for name, (description, _) in charts.items():
        contents[f"{name}-chart"] = f"![{description}]({folder.name}/{name}.svg)"

    # Figures left from another measurement would stand under the wrong versions and hardware.
    regions = {found[2] for text in texts.values() for found in REGION.finditer(text)}
    if unfilled := regions - contents.keys():
        raise BenchError(f"the results have nothing for these regions of {pages}: {', '.join(sorted(unfilled))}")
    if unused := contents.keys() - regions:
        note(f"{pages} have no region for: {', '.join(sorted(unused))}")

    results.save(folder / "results.json")
    for name, (_, svg) in charts.items():
        (folder / f"{name}.svg").write_text(svg)
    for path, text in texts.items():
        path.write_text(REGION.sub(lambda found: f"{found[1]}\n\n{contents[found[2]]}\n\n{found[3]}", text))
    note(f"Wrote {pages}, and {folder}/")
