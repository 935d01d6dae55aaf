"""Ask `recall` the questions of a file, and say where it ranks the sessions that made each question's commit.

The arguments are a lakehouse and the file. Each line has the start of a commit's id, a tab and a question.
"""

import sys
from pathlib import Path

import polars as pl

from sediment_assets import load, recall


def main(lakehouse, file):
    links, ranks = load("commit_links", lakehouse=lakehouse).frame(), []
    for sha, question in (line.split("\t") for line in Path(file).read_text("utf-8").splitlines()):
        makers = {*links.filter(pl.col("commit_sha").str.starts_with(sha))["session_id"]}
        hits = recall(question, limit=sys.maxsize, lakehouse=lakehouse)
        ranks.append(next((rank for rank, hit in enumerate(hits, 1) if hit.session_id in makers), None))
        print(f"{sha}  rank {ranks[-1]} of {len(hits)}, with {len(makers)} right  {question}")
    print(f"first: {ranks.count(1)}; in the first three: {sum(rank in (1, 2, 3) for rank in ranks)}; of {len(ranks)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
