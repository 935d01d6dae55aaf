import random
import subprocess

import polars as pl
import pytest

from sediment_assets.tables.git.graph import Graph


def random_history(repository, seed, size=25):
    """Commits with one or two parents and many equal times, each on a branch of its own."""
    chance, script = random.Random(seed), []
    for n in range(1, size + 1):
        script += [
            f"commit refs/heads/b{n}",
            f"mark :{n}",
            f"committer a <a> {10**9 + n // 3} +0000",
            f"data 3\n{n:03}",
        ]
        parents = chance.sample(range(1, n), min(n - 1, chance.choice([1, 1, 2])))
        script += [f"{word} :{parent}" for word, parent in zip(("from", "merge"), parents, strict=False)]
    subprocess.run(["git", "fast-import", "--quiet"], input="\n".join(script).encode(), cwd=repository.path, check=True)
    return repository.git("rev-parse", *(f"b{n}" for n in range(1, size + 1))).split()


@pytest.mark.parametrize("seed", range(2))
def test_ranges_and_ancestry_agree_with_git(seed, org, lake):
    shas = random_history(api := org.repository("api"), seed)
    graph, chance = Graph(lake.build().rows("commits")), random.Random(seed)
    for base, head in ((chance.choice(shas), chance.choice(shas)) for _ in range(40)):
        listed = api.git("rev-list", f"{base}..{head}").split()
        assert list(graph.newest_first(base, head)) == listed
        assert graph.is_ancestor(head, base) == (not listed)


def test_which_commits_a_push_owns(org, lake, tmp_path):
    api = org.repository("api")
    shas = [api.commit({"a.py": str(n)}) for n in range(6)]
    ranged = api.push(after_sha=shas[2])["push_id"]
    forced = api.push(before_sha=shas[2], after_sha=shas[4], forced=True)["push_id"]
    late = api.push(before_sha=shas[1], after_sha=shas[4], ref="refs/heads/other")["push_id"]
    (policy := tmp_path / "p.toml").write_text(
        'schema_version = 1\nextends = "sediment-0.6.1"\nattribution.max_commits_per_push = 2'
    )
    owned = lake.build(str(policy)).rows("pushed_commits").filter(pl.col("commit_sha").is_in(shas))
    assert dict(owned.select("commit_sha", "source_push_id").rows()) == dict(
        zip(shas[1:5], [ranged, ranged, late, forced], strict=True)
    )


def test_places_follow_parents_and_then_the_clock_across_repositories(org, lake):
    api, web = org.repository("api"), org.repository("web")
    made = []
    for repository, hours in [(web, 1), (api, 1), (api, 0), (api, -5), (web, 6)]:
        org.wait(hours=hours)
        made.append(repository.commit({}, str(len(made))))
    for repository in (api, web):
        repository.push()
    commits = lake.build().rows("commits").filter(pl.col("commit_sha").is_in(made))
    assert commits["place"].is_unique().all()
    assert commits.sort("place")["commit_sha"].to_list() == made
