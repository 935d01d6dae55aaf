"""Print each line that redaction changes in the text files of some folders: `make redaction-audit ARGS="a b"`."""

import json
import sys
from itertools import zip_longest
from pathlib import Path

from sediment_assets.engine.publishing.redacting import Redactor
from sediment_assets.facts.redaction import Redaction
from sediment_assets.policy.policy import RedactionPolicy

MAX_BYTES = 2**20
on_export = Redactor(None, RedactionPolicy())


def redacted(text):
    """As an agent's text is at ingest, and then in its stored message on the way out."""
    return json.loads(on_export(json.dumps({"content": Redaction().text(text)})))["content"]


def main(folders):
    for folder in map(Path, folders):
        files = lines = changed = 0
        for file in sorted(folder.rglob("*")):
            if ".git" in file.parts or not file.is_file() or file.stat().st_size > MAX_BYTES:
                continue
            if "\0" in (text := file.read_text("utf-8", "replace")):
                continue
            files, lines = files + 1, lines + text.count("\n")
            for number, (old, new) in enumerate(zip_longest(text.split("\n"), redacted(text).split("\n")), 1):
                if old != new:
                    changed += 1
                    print(f"{file}:{number}\n- {old.strip()}\n+ {new.strip()}")
        print(f"{folder}: {changed:,} of {lines:,} lines changed, in {files:,} files read")


if __name__ == "__main__":
    main(sys.argv[1:])
