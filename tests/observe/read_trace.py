"""Usage: read_trace.py FILE

Checks that a trace is sound, and prints its tracks, its threads and its arrows, each with a count.
"""

import json
import sys
from bisect import bisect_right
from collections import Counter, defaultdict
from decimal import Decimal
from pathlib import Path

events = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"), parse_float=Decimal)["traceEvents"]
tracks = {event["tid"]: event["args"]["name"] for event in events if event["ph"] == "M"}
slices = defaultdict(list)
for event in events:
    assert event["tid"] in tracks, event
    if event["ph"] == "X":
        slices[event["tid"]].append((event["ts"], event["ts"] + event["dur"], event["name"]))

for track, turns in slices.items():
    turns.sort()
    if "worker" in tracks[track]:
        assert all(earlier[1] <= later[0] for earlier, later in zip(turns, turns[1:])), "turns overlap"


def thread_at(end: dict) -> str:
    turns = slices[end["tid"]]
    began, ended, name = turns[bisect_right(turns, (end["ts"], Decimal("Infinity"))) - 1]
    assert began <= end["ts"] <= ended, end
    return name


tails, heads = ([event for event in events if event["ph"] == phase] for phase in "sf")
assert len({tail["id"] for tail in tails}) == len(tails) == len(heads)
facts = Counter(f"track {name}" for name in tracks.values())
facts.update(f"thread {ascii(name)}" for turns in slices.values() for _, _, name in turns)
for tail, head in zip(tails, heads):
    assert tail["id"] == head["id"] and tail["ts"] <= head["ts"], (tail, head)
    facts[f"arrow {ascii(thread_at(tail))} {ascii(thread_at(head))}"] += 1
for fact, count in sorted(facts.items()):
    print(f"{fact}: {count}")
