"""A synthetic organisation in which nearly every table has rows of several sessions and repositories.

Beside the demo's shop it has two repositories on the forge, a fork and two imported clones. They share file names, pull
request numbers, prompts, a CI run and a session, so that a table which looks across its scope gives other rows.
"""

import random

from sediment_assets.demo.organisation import HOST, Organisation, said, wrote
from sediment_assets.demo.repository import Repository
from sediment_assets.demo.story import tell
from sediment_assets.demo.transcript import Transcript, text
from sediment_assets.facts.repositories import IDENTIFIED, LEGACY
from sediment_assets.ingest.importing import import_clone, registration_of
from sediment_resources.inputs import find_files
from sediment_resources.mirror.clone import Clone
from tests.conftest import Lake

TOOLS = [{"name": "Write", "description": "Writes.", "input_schema": {"type": "object"}}]
EXAM = "A question of the team's own evaluation set, which a session of each repository was asked too."


class Story:
    def __init__(self, org, seed):
        self.org, self.chance, self.transcripts = org, random.Random(seed), {}

    def code(self, name, lines=None):
        name = name.replace("-", "_")
        return "".join(
            f"{name}_{number} = compute_{name}({number + 2})\n" for number in range(lines or self.chance.randint(4, 9))
        )

    def write(self, session, path, ask=None, accepted=True, user=None, code=None):
        """A call that writes a file, and a person's decision on it."""
        self.org.wait(minutes=self.chance.randint(1, 30))
        code = code or self.code(f"{session}_{self.org.new_id('text')}")
        model = self.chance.choice(["model-a", "model-b"])
        reply = wrote(self.org.new_id("tool"), path, code)
        call = self.org.call(session, [said("user", ask or f"Do {session}.")], reply, model=model)
        self.org.decide(call, accepted, user_id=user or self.chance.choice(["user-1", "user-2"]))
        return call, code

    def ship(self, repository, session, path, *results, ask=None, noted=True):
        call, code = self.write(session, path, ask)
        self.org.about_edit("edit_observations", call, applied_text=code, observed_file_text=code[:-20])
        self.org.wait(minutes=3)
        sha = repository.commit({path: code}, f"Add {path}")
        repository.push(*[session] * noted)
        for result in results:
            repository.ci(result)
        return sha

    def on_the_forge(self, name, repository_id):
        org, repository = self.org, self.org.repository(name, repository_id)
        repository.switch("first", new=True)
        refused, code = self.write(f"{name}-fix", "fix.py", accepted=False)
        org.about_edit("rejected_edits", refused, proposed=code)
        self.ship(repository, f"{name}-red", "fix.py", "failed", ask=f"Do {name}-fix.")
        self.ship(repository, f"{name}-fix", "fix.py", "passed")
        mirror = f"{IDENTIFIED}github {HOST} {repository_id}" if repository_id else f"{LEGACY}{org.org_id}/{name}"
        org.verified(repository, mirror, ["test_fix.py::test_fix"])
        self.ship(repository, "roaming", "shared.py", "passed", noted=False)
        repository.merge_pull_request(1, "first", squash=repository_id is None)
        repository.report_pull_request(1, "merged", "approved")

        repository.switch("second", new=True)
        self.ship(repository, f"{name}-undone", "undone.py")
        for attempt, result in enumerate(["failed", "passed"], 1):
            repository.ci(result, run_id=f"{name}-flaky", run_attempt=attempt)
        repository.merge_pull_request(2, "second", squash=True)
        repository.report_pull_request(2, "merged")
        org.wait(hours=2)
        repository.git("revert", "--no-edit", "HEAD")
        repository.push()

        repository.switch("third", new=True)
        closed = self.ship(repository, f"{name}-closed", "closed.py", "passed", ask="Tidy up.")
        org.add("ci_starts", {"run_id": f"{name}-waiting", "commit_sha": closed})
        repository.report_pull_request(3, "closed", "changes_requested", head_sha=closed)
        repository.switch("main")

        alike = org.call(
            f"{name}-chat", [said("user", "Say it.")], said("assistant", code := self.code(f"{name}_chat"))
        )
        org.decide(alike)
        offer = {"gateway_provider": "litellm", "model_call_id": alike["model_call_id"], "definitions_id": "tools"}
        org.add("tool_offers", offer)
        repository.commit({"chat.py": code}, "Add what was said")
        repository.push()
        repository.ci("passed")
        self.write(f"{name}-dropped", "dropped.py")
        org.decide(alike, session_id=f"{name}-dropped")
        self.write(f"{name}-unseen", "unseen.py", user=f"{name}-visitor")

    def together(self, repository):
        """Sessions whose rows depend on one another's, and on commits of other days."""
        org, name = self.org, repository.path.name
        one, two, three = team = [f"{name}-{member}" for member in ("one", "two", "three")]
        repository.switch("team", new=True)
        wrapped = f"total_{name} = add(\n    first_{name},\n    second_{name}\n)\n"
        parts = {one: self.code(one, 5), two: self.code(two, 5), None: self.code(f"{name}-own", 3)}
        edits = [(one, "pair.py", parts[one]), (two, "pair.py", parts[two]), (one, "sum.py", wrapped)]
        edits += [(two, "sum.py", f"    second_{name}\n"), (three, "spare.py", spare := self.code(three))]
        for session, path, code in edits:
            self.write(session, path, code=code)
        pair, joined = "".join(parts.values()), f"total_{name} = add(first_{name}, second_{name})\n"
        repository.commit({"pair.py": pair, "sum.py": joined, "spare.py": spare, "logo.png": b"\0"}, "Work together")
        repository.push(*team)
        repository.ci("failed", "team")
        org.wait(days=1)
        repository.commit({"spare.py": None}, "Take out the spare")
        org.wait(days=1)
        _, more = self.write(one, "pair.py")
        repository.commit({"pair.py": pair + more + "".join(parts[one].splitlines(True)[:3])}, "Go on")
        repository.push(one)
        repository.ci("passed", "team")
        repository.ci("failed", "lint")
        repository.merge_pull_request(5, "team", squash=True)

        words = self.code(f"{name}-words")
        for session in team:
            org.call(session, [said("user", f"Say it, {session}.")], said("assistant", words))
        repository.commit({"words.py": words}, "Add the words")
        repository.push(two, three)

    def awkwardly(self, repository):
        """A binary file in a commit of two sessions, a redaction mark, and text that strict JSON cannot hold."""
        name = repository.path.name
        files = {
            f"{name}-{side}.py": self.write(f"{name}-{side}", f"{name}-{side}.py")[1] for side in ("left", "right")
        }
        repository.commit(files | {"icon.png": b"\0"}, "Add an icon")
        repository.push(f"{name}-left", f"{name}-right")
        repository.ci("passed")
        self.write(f"{name}-masked", "key.py", ask=f"Half of \ud83d in {name}.", code='key = "REDACTED"\n')

    def from_a_fork(self, repository):
        """A pull request whose head is in another repository."""
        fork = self.org.repository(f"{repository.path.name}-fork", "9")
        self.ship(repository, "forked", "forked.py", "passed")
        fork.git("fetch", "--quiet", str(repository.path), "main")
        fork.git("switch", "--quiet", "--create", "topic", "FETCH_HEAD")
        fork.commit({"more.py": self.code("more")})
        fork.push()
        for attempt, tested in enumerate([repository, fork], 1):
            tested.ci("passed", "lint", run_id="torn", run_attempt=attempt)
        base = repository.git("rev-parse", "HEAD~")
        repository.git("pull", "--quiet", "--ff-only", str(fork.path), "topic")
        repository.push()
        ends = {"head_ref": "topic", "head_sha": fork.head, "base_ref": "main", "base_sha": base}
        merge = {"provider": "github", "pr_number": 4, "merge_commit_sha": fork.head, "merged_at": self.org.now}
        source = {f"head_{name}": value for name, value in fork.fields.items()}
        self.org.add("pull_request_merges", repository.fields | source | ends | merge)

    def session(self, clone, name):
        transcript = Transcript(f"{clone.path.name}-{name}", str(clone.path), self.org.now, model="model-a")
        self.transcripts.setdefault(clone.path, []).append(transcript)
        return transcript

    def commit(self, clone, transcript, path, message):
        """The agent writes a file and commits it, and git's answer is in the transcript."""
        transcript.edit(path, "", code := self.code(f"{transcript.session_id}_{path[:-3]}"), say="I will write it.")
        self.org.now = transcript.now
        sha = clone.commit({path: code}, message)
        transcript.assistant(shell := transcript.tool("Bash", command=f"git commit -am '{message}'"))
        transcript.result(shell, f"[main {sha[:7]}] {message}")
        transcript.assistant("It is committed.")
        self.org.wait(minutes=self.chance.randint(5, 50))
        return sha

    def on_a_laptop(self, name):
        org, clone = self.org, Repository(self.org.folder / name, lambda: self.org.now)
        clone.git("remote", "add", "origin", f"https://{HOST}/{org.org_id}/{name}.git")
        clone.commit({"README.md": f"# {name}\n"}, "Start")
        org.wait(hours=1)

        (retried := self.session(clone, "retried")).user(f"Add prices to {name}.")
        retried.assistant(tool := retried.tool("Write", file_path=f"{clone.path}/fix.py", content=self.code("wrong")))
        retried.refuse(tool, "Not like that.")
        self.commit(clone, retried, "fix.py", "Add prices (#10) (#11)")
        org.add("session_summaries", {"session_id": f"{name}-filer", "document_id": name, "summary": f"{name}: #10."})
        org.add("session_repositories", {"session_id": f"{name}-filer", "host": HOST, "repo": f"{org.org_id}/{name}"})

        ticket = {"number": 10, "body": f"Origin Session ID: {name}-filer"}
        org.add("ticket_versions", {"host": HOST, "repo": f"{org.org_id}/{name}"} | ticket)

        fork = self.session(clone, "second")
        fork.lines, fork.head = [line | {"sessionId": fork.session_id} for line in retried.lines], retried.head
        fork.user("Now cache them.")
        undone = self.commit(clone, fork, "cache.py", "Cache prices (#12)")
        clone.git("revert", "--no-edit", undone)

        (exact := self.session(clone, "exact")).user(ask := f"Describe {name}.")
        exact.lines += [
            {
                "type": "api-request-shape",
                "shapeHash": "shape",
                "shape": {"system": [text("Be brief.")], "tools": TOOLS},
            },
            {"type": "api-request-blob", "hash": "ask", "message": {"role": "user", "content": [text(ask)]}},
            {"type": "api-request", "id": "one", "shapeHash": "shape", "keep": 0, "tail": ["ask"]},
        ]
        exact.assistant("I will write it down.")
        exact.lines[-1]["requestRef"] = "one"
        exact.user("Go on.")
        exact.run("gh pr create --fill", f"https://{HOST}/{org.org_id}/{name}/pull/13")
        self.commit(clone, exact, "about.py", "Describe it (#13)")

        (mended := self.session(clone, "mended")).user(f"Make the tests of {name} pass.")
        mended.run("pytest -q | tail -3", "FAILED test_a.py::test_sum - assert 1 == 2\n1 failed in 0.02s")
        mended.edit("sums.py", "", code := self.code(f"{name}_sums"))
        mended.run("pytest -q", "1 passed in 0.02s")
        mended.assistant("They pass.")
        org.now = mended.now
        clone.commit({"sums.py": code}, "Mend the sums")

        (erring := self.session(clone, "erring")).user(f"Set the rate of {name}.")
        erring.run("pytest", "1 passed in 0.02s")
        erring.assistant(misfit := erring.tool("Edit", file_path="rate.py", old_string="rate = 0", new_string="rate"))
        erring.result(misfit, "<tool_use_error>String to replace not found in file.</tool_use_error>", error=True)
        erring.edit("rate.py", "rate = 19", "rate = tax")
        erring.run("pytest", "rate.py:1: NameError\n1 failed in 0.02s", 1)
        erring.edit("rate.py", "rate = tax", "rate = 20")
        erring.run("pytest", "1 passed in 0.02s")
        erring.assistant("It is set.")
        erring.user("No, it is 21.")
        erring.edit("rate.py", "rate = 20", "rate = 21")
        erring.assistant("Now it is.")

        (lost := self.session(clone, "lost")).user(f"Try something in {name}.")
        lost.edit("lost.py", "", self.code(f"{name}_lost"))
        lost.run(f"echo {name}_note > notes.txt && mv lost.py gone.py")
        lost.assistant(plan := lost.tool("Write", file_path="/home/dev/.claude/plans/p.md", content=self.code("plan")))
        lost.result(plan)
        lost.assistant("I tried.")

    def leak(self, session):
        """A quarantined call, and one that sends its words again."""
        asked, answer = said("user", f"The customers of {session} are these."), said("assistant", "Thank you.")
        call = self.org.call(session, [asked], answer)
        self.org.call(session, [asked, answer, said("user", "Sort them.")], said("assistant", "Sorted."))
        order = {"fact_table": "inference_calls", "fact_id": call["inference_call_id"], "action": "quarantine"}
        self.org.add("quarantine_records", order | {"reason": "holds personal data"})


def varied_lake(folder, store, seed=0):
    tell(org := Organisation(folder, store.claim("acme")))
    story = Story(org, seed)
    org.add("tool_definitions", {"definitions_id": "tools", "raw": {"tools": TOOLS}})
    for name, repository_id in {"api": "2", "web": None}.items():
        story.on_the_forge(name, repository_id)
        Story(org, seed).together(org.repositories[-1])
        Story(org, seed).awkwardly(org.repositories[-1])
        story.leak(f"{name}-paste")
        org.call(f"{name}-exam", [said("user", f"{EXAM}\nAnswer for {name}.")], said("assistant", "It depends."))
    story.from_a_fork(org.repositories[1])
    for name in ("stock", "till"):
        story.on_a_laptop(name)
    org.wait(days=40)
    for repository in org.repositories:
        repository.commit({"NEWS.md": "Nothing new.\n"}, "Add news")
        repository.push()
    for path, transcripts in story.transcripts.items():
        (files := folder / f"{path.name}-transcripts").mkdir()
        for transcript in transcripts:
            (files / f"{transcript.session_id}.jsonl").write_bytes(transcript.encode())
        import_clone(store, registration_of(Clone.at(path)), find_files(str(files)))
    return Lake(org, store)
