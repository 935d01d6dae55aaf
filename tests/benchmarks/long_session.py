"""One synthetic Claude Code session that is never compacted, and the clone that takes its edits."""

import os
import random
from pathlib import Path

from sediment_assets.demo.repository import Repository
from sediment_assets.demo.transcript import Transcript

FILES = 20
TURNS_OF_ROUND = 4 * FILES + 3


def long_session(folder: Path, turns: int) -> tuple[Path, Path]:
    """The clone and the transcript. Each round reworks every file, with one misfit and one repair, and is committed."""
    draw, session = random.Random(1), Transcript(cwd=str(folder / "app"))
    clone = Repository(folder / "app", lambda: session.now)

    def code() -> str:
        return "".join(f"value_{draw.getrandbits(28):x} = load({draw.getrandbits(28)})\n" for _ in range(4))

    files = {f"src/part_{number}.py": code() for number in range(FILES)}
    clone.commit(files)
    for _ in range(round(turns / TURNS_OF_ROUND)):
        for number, (path, old) in enumerate(files.items()):
            session.user(f"Please add the next values to {path}, and keep its tests passing.")
            session.run(f"tail {path}", last := old[-120:].partition("\n")[2])
            if number == 0:
                wrong = session.tool("Edit", file_path=f"{session.cwd}/{path}", old_string=code(), new_string=code())
                session.assistant(wrong)
                session.result(wrong, "String to replace not found in file.", error=True)
            if number == 1:
                session.run("pytest -q", f"FAILED {path}::test_load\n1 failed in 0.10s", exit_code=1)
            session.edit(path, last, last + (added := code()))
            files[path] = old + added
            session.run("pytest -q", "3 passed in 0.10s")
            session.assistant(f"{path} now loads four more values.")
        session.run("git commit -am Change")
        clone.commit(files)
    (transcript := folder / "session.jsonl").write_bytes(session.encode())
    os.utime(transcript, (session.now.timestamp(),) * 2)  # so that it counts as ended
    return clone.path, transcript
