"""One session's work, and every table that could teach or reward it."""

from sediment_assets.demo.organisation import said, wrote
from sediment_assets.frames import tally

CALL_TABLES = ["sft_shipped", "kto", "sft_curated", "sft_verified", "diff_sft_curated", "diff_sft_verified"]
SESSION_TABLES = ["sft_trajectories", "rlvr_tasks", "swe_bench_tasks", "rlvr_rollouts", "nemo_gym_rollouts"]


def code(name, lines=4):
    return "".join(f"{name}_{number} = compute_{name}({number + 2})\n" for number in range(lines))


class Team:
    """Sessions that are named after the first file that they write."""

    def __init__(self, org, lake):
        self.org, self.lake, self.api = org, lake, org.repository("api", "1")

    def write(self, session, *names, lines=4, folder="/src/api", ask=None, accepted=True):
        """One response with an edit of each file, on which a person decides."""
        edits = [
            wrote(self.org.new_id("tool"), f"{folder}/{name}.py", code(name, lines)) for name in names or [session]
        ]
        reply = edits[0] | {"parts": [edit["parts"][0] for edit in edits]}
        call = self.org.call(session, [said("user", ask or f"Do {session}.")], reply)
        for edit in edits:
            self.org.decide(call | {"output_messages": [edit]}, accepted)
        return call

    def commit(self, *names, lines=4, by=(), **results):
        sha = self.api.commit({f"{name}.py": code(name, lines) for name in names})
        self.api.push(*by)
        for workflow, result in ({"tests": "passed"} | results).items():
            if result:
                self.api.ci(result, workflow)
        return sha

    def ship(self, session, **results):
        self.write(session)
        return self.commit(session, **results)

    def revert(self, sha, *options):
        self.api.git("revert", "--no-edit", *options, sha)
        self.api.push()

    def build(self, policy=None):
        self.built = self.lake.build(policy)
        return self.built

    def successes(self, table):
        rows = self.built.rows(table)
        rows = rows.filter(verdict="passed") if table in SESSION_TABLES[1:] else rows
        return set((rows.filter("label") if table == "kto" else rows)["session_id"])

    def reasons(self, table, session):
        return set(tally(self.built.skips(table).filter(session_id=session)))

    def check(self, good, tables=CALL_TABLES + SESSION_TABLES, **bad):
        """Each table has just the good sessions as successes, and gives each bad one's reason."""
        found = {
            table: (self.successes(table), {s: self.reasons(table, s) & {bad[s]} for s in bad}) for table in tables
        }
        assert found == dict.fromkeys(tables, (set(good), {session: {bad[session]} for session in bad}))
