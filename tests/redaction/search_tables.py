"""Search every column of a lakehouse's training tables for homes, authors' addresses and clients' noise.

Usage: search_tables.py LAKEHOUSE CLONE [LAKEHOUSE CLONE ...]. It shares no code with the product: authors come from
`git log`, and homes from the stored facts. It fails if it finds either. A training table has `chars`.
"""

import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from deltalake import DeltaTable

HOME = r"(?:Users|home)(?:[/\\]+|-)"
NOISE = (
    r"</?(?:system-reminder|command-(?:name|message|args)|local-command-[a-z]+|turn_aborted|task-notification)>"
    r"|\x1b\[|(?:^|[^\\])\\u001b\[|\"\[Request interrupted by user"
)


def strings(values):
    """Each array of strings in a column, however deep, with the row of each entry."""
    waiting = [(values, pa.array(range(len(values))))]
    while waiting:
        values, rows = waiting.pop()
        if pa.types.is_struct(values.type):
            waiting += [(field, rows) for field in values.flatten()]
        elif hasattr(values, "value_lengths"):
            waiting.append((values.flatten(), rows.take(pc.list_parent_indices(values))))
        elif "string" in str(values.type):
            yield values.cast(pa.large_string()).dictionary_encode(), rows


def batches(table):
    return DeltaTable(table).to_pyarrow_dataset().to_batches(batch_size=64, batch_readahead=1, fragment_readahead=1)


def rows_holding(table, patterns):
    counts = Counter()
    for batch in batches(table):
        found = {name: set() for name in patterns}
        for texts, rows in (each for column in batch.columns for each in strings(column)):
            for name, pattern in patterns.items():
                holds = pc.match_substring_regex(texts.dictionary, pattern).take(texts.indices)
                found[name].update(rows.filter(holds).to_pylist())
        counts.update({name: len(rows) for name, rows in found.items()} | {"rows": len(batch)})
    return counts


def homes_in(lakehouse):
    """Those that sessions worked in."""
    texts = (text for batch in batches(lakehouse / "facts/raw_fragments") for text in batch["text"].to_pylist())
    return {name for text in texts for name in re.findall(rf'"cwd": "(?:\w:)?[/\\]+{HOME}([^/\\"]+)', text)}


def authors_of(clone):
    log = subprocess.run(["git", "-C", clone, "log", "--all", "--format=%ae%n%ce"], capture_output=True, check=True)
    return set(log.stdout.decode().split())


def search(lakehouse, clone):
    homes, authors = homes_in(lakehouse), authors_of(clone)
    patterns = {
        "homes": rf"{HOME}(?:{'|'.join(map(re.escape, homes))})\b",
        "addresses": f"(?i){'|'.join(map(re.escape, authors))}",
        "noise": NOISE,
    }
    tables = sorted(log.parent for log in lakehouse.glob("current/*/_delta_log"))
    tables = [table for table in tables if "chars" in DeltaTable(table).to_pyarrow_dataset().schema.names]
    if not (homes and authors and tables):
        sys.exit(f"{lakehouse} has no home, author or training table to search")
    print(f"{lakehouse}: {len(homes)} homes, {len(authors)} addresses, {len(tables)} tables")
    total = Counter()
    for table in tables:
        total += (counts := rows_holding(table, patterns))
        if counts:
            print(f"  {table.name}: {dict(counts)}")
    print(f"  of {total['rows']} rows:", ", ".join(f"{total[name]} with {name}" for name in patterns))
    return total["homes"] + total["addresses"]


if __name__ == "__main__":
    pairs = zip(sys.argv[1::2], sys.argv[2::2], strict=True)
    sys.exit(sum(search(Path(lakehouse), clone) for lakehouse, clone in pairs) > 0)
