"""One synthetic session, as each of five agents records it.

The model writes a cart, a person refuses its next edit and corrects it, the retry applies, and the tests fail.
"""

import hashlib
import json
import sqlite3
from contextlib import closing
from datetime import timedelta
from itertools import count

from tests.sources.examples import START

WRITTEN = "def total_of_cart(prices):\n    return 0\n"
OLD, REFUSED, KEPT = "return 0", "return max(prices, default=0)", "return sum(price for price in prices)"
DIFF = f"--- cart.py\n+++ cart.py\n@@ -1,2 +1,2 @@\n def total_of_cart(prices):\n-    {OLD}\n+    {KEPT}\n"
CORRECTION, TESTS, FAILED = "No, sum them.", "make test", "the cart is wrong\n"
SESSION = "0c2f1a52-7d0e-4b7a-9a55-3e1d5c0de"
"""Each agent's id starts so."""


def ticks(start):
    return (start + timedelta(seconds=second) for second in count())


def gemini(cwd="/repo", words="Write a cart.", start=START):
    clock, ids = (time.isoformat() for time in ticks(start)), count()
    project = hashlib.sha256(cwd.encode()).hexdigest()
    lines = [{"sessionId": f"{SESSION}001", "projectHash": project, "startTime": next(clock), "kind": "main"}]

    def add(kind, content, **more):
        lines.append({"id": f"m{next(ids)}", "timestamp": next(clock), "type": kind, "content": content, **more})

    def use(tool, args, status, response, **more):
        add("gemini", "", model="synthetic", tokens={"input": 20, "output": 5, "cached": 3, "thoughts": 2})
        call = {"id": f"t{len(lines)}", "name": tool, "args": args, "timestamp": next(clock)}
        result = [{"functionResponse": {"id": call["id"], "name": tool, "response": response}}]
        lines.append(lines[-1] | {"toolCalls": [call | {"status": "scheduled"}]})
        lines.append(lines[-1] | {"toolCalls": [call | {"status": status, "result": result, **more}]})
        add("user", result)

    def edit(new, *outcome, **more):
        use("replace", {"file_path": "cart.py", "old_string": OLD, "new_string": new}, *outcome, **more)

    add("user", [{"text": f"<session_context>\n- **Workspace Directories:**\n  - {cwd}\n</session_context>"}])
    add("user", [{"text": words}])
    use("write_file", {"file_path": "cart.py", "content": WRITTEN}, "success", {"output": "Successfully created"})
    edit(REFUSED, "cancelled", {"error": "[Operation Cancelled] Reason: User denied execution."})
    add("user", [{"text": CORRECTION}])
    edit(KEPT, "success", {"output": "Successfully modified file"}, resultDisplay={"fileDiff": DIFF})
    ended = f"<untrusted_context>\nOutput: {FAILED}Exit Code: 2\nProcess Group PGID: 7\n</untrusted_context>"
    use("run_shell_command", {"command": TESTS}, "success", {"output": ended})
    add("gemini", "Done.", model="synthetic")
    return lines


def opencode(cwd="/repo", words="Write a cart.", start=START):
    clock = (int(time.timestamp() * 1000) for time in ticks(start))
    info = {"id": "ses_1", "projectID": "p", "directory": cwd, "version": "1.19.5", "time": {"created": next(clock)}}
    lines = [{"info": info}]

    def add(role, *parts, **more):
        time = {"created": next(clock), "completed": next(clock)}
        lines.append({"info": {"id": f"msg_{len(lines):02}", "role": role, "time": time, **more}, "parts": list(parts)})

    def answer(part):
        tokens = {"input": 17, "output": 5, "reasoning": 2, "cache": {"read": 3, "write": 0}}
        add("assistant", {"type": "step-start"}, part, modelID="synthetic", tokens=tokens)

    def use(tool, given, **state):
        state |= {"status": "error" if "error" in state else "completed", "input": given}
        answer({"type": "tool", "tool": tool, "callID": f"t{len(lines)}", "state": state})

    def edit(new, **state):
        use("edit", {"filePath": f"{cwd}/cart.py", "oldString": OLD, "newString": new}, **state)

    add("user", {"type": "text", "text": words})
    use("write", {"filePath": f"{cwd}/cart.py", "content": WRITTEN}, output="Wrote file successfully.")
    edit(REFUSED, error="The user rejected permission to use this specific tool call.")
    add("user", {"type": "text", "text": CORRECTION})
    edit(KEPT, output="Edit applied successfully.", metadata={"diff": DIFF})
    use("bash", {"command": TESTS}, output=FAILED, metadata={"exit": 2})
    answer({"type": "text", "text": "Done."})
    return lines


def save_in_database(path, lines):
    """Add an OpenCode session, with the columns that are read."""
    path.parent.mkdir(parents=True, exist_ok=True)
    info = lines[0]["info"]
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript("""
            pragma journal_mode = wal;
            create table if not exists session (id, project_id, parent_id, directory, version, time_created);
            create table if not exists message (id, session_id, time_created, time_updated, data);
            create table if not exists part (id, message_id, session_id, time_updated, data);
        """)
        session = (info["id"], "p", None, info["directory"], info["version"], info["time"]["created"])
        database.execute("insert into session values (?, ?, ?, ?, ?, ?)", session)
        for line in lines[1:]:
            name, time = info["id"] + line["info"]["id"], line["info"]["time"]["created"]
            message = (name, info["id"], time, time, json.dumps(line["info"]))
            database.execute("insert into message values (?, ?, ?, ?, ?)", message)
            parts = [(place, name, info["id"], time, json.dumps(part)) for place, part in enumerate(line["parts"])]
            database.executemany("insert into part values (?, ?, ?, ?, ?)", parts)


def pi(cwd="/repo", words="Write a cart.", start=START):
    clock = (time.isoformat() for time in ticks(start))
    lines = [{"type": "session", "version": 3, "id": f"{SESSION}002", "timestamp": next(clock), "cwd": cwd}]

    def add(role, content, **more):
        links = {"id": f"e{len(lines)}", "parentId": lines[-1]["id"] if lines[1:] else None, "timestamp": next(clock)}
        lines.append({"type": "message", **links, "message": {"role": role, "content": content, **more}})

    def answer(block):
        add("assistant", [block], model="synthetic", usage={"input": 17, "output": 7, "cacheRead": 3})

    def use(tool, given, text, **more):
        answer({"type": "toolCall", "id": (name := f"t{len(lines)}"), "name": tool, "arguments": given})
        add("toolResult", [{"type": "text", "text": text}], toolCallId=name, **more)

    def edit(new, text, **more):
        use("edit", {"path": "cart.py", "edits": [{"oldText": OLD, "newText": new}]}, text, **more)

    add("system", "", sections={"preamble": "Be exact."}, toolsAdded=[{"name": "edit", "parameters": {}}])
    add("user", words)
    use("write", {"path": "cart.py", "content": WRITTEN}, "Successfully wrote to cart.py")
    edit(REFUSED, "Blocked by user", isError=True)
    add("user", CORRECTION)
    edit(KEPT, "Successfully replaced 1 block(s) in cart.py.", details={"diff": f"-2     {OLD}\n+2     {KEPT}"})
    use("bash", {"command": TESTS}, f"{FAILED}\n\nCommand exited with code 2", isError=True)
    answer({"type": "text", "text": "Done."})
    return lines


def copilot(cwd="/repo", words="Write a cart.", start=START):
    clock, lines = (time.isoformat() for time in ticks(start)), []

    def add(kind, **data):
        lines.append({"type": kind, "data": data, "id": f"e{len(lines)}", "timestamp": next(clock)})

    def ask(words):
        add("user.message", content=words, transformedContent=f"<current_datetime>now</current_datetime>\n\n{words}")

    def answer(text, *requests):
        add("session.usage_record", usage={"inputTokens": 20, "outputTokens": 7, "cacheReadTokens": 3})
        add("assistant.message", messageId=f"m{len(lines)}", model="synthetic", content=text, toolRequests=[*requests])

    def use(tool, given, person=None, **outcome):
        answer("", {"toolCallId": (name := f"t{len(lines)}"), "name": tool, "arguments": given})
        if person:
            add("permission.completed", toolCallId=name, result={"kind": person}, decisionSource="human_response")
        add("tool.execution_complete", toolCallId=name, success="result" in outcome, **outcome)

    def edit(new, person, **outcome):
        use("edit", {"path": f"{cwd}/cart.py", "old_str": OLD, "new_str": new}, person, **outcome)

    add("session.start", sessionId=f"{SESSION}003", copilotVersion="1.0.102", context={"cwd": cwd, "branch": "main"})
    ask(words)
    add("system.message", role="system", content="Be exact.")
    use("create", {"path": f"{cwd}/cart.py", "file_text": WRITTEN}, result={"content": "Created file"})
    edit(REFUSED, "denied-interactively-by-user", error={"message": "The user rejected this tool call."})
    ask(CORRECTION)
    edit(KEPT, "approved", result={"content": "File updated with changes.", "detailedContent": DIFF})
    use("bash", {"command": TESTS}, result={"content": f"{FAILED}<shellId: 0 completed with exit code 2>"})
    answer("Done.")
    return lines


def cursor(cwd="/repo", words="Write a cart.", start=START):
    """Here nothing is refused: the edit in its place fails, as only the retry shows."""
    lines = []

    def add(role, *blocks):
        lines.append({"role": role, "message": {"content": list(blocks)}})

    def ask(words):
        stamp = f"{start + timedelta(hours=5.5):%A, %b %d, %Y, %I:%M %p} (UTC+5:30)"
        add("user", {"type": "text", "text": f"<timestamp>{stamp}</timestamp>\n<user_query>\n{words}\n</user_query>"})

    def use(tool, **given):
        add("assistant", {"type": "text", "text": "[REDACTED]"}, {"type": "tool_use", "name": tool, "input": given})

    ask(words)
    use("Write", path=f"{cwd}/cart.py", contents=WRITTEN)
    use("StrReplace", path=f"{cwd}/cart.py", old_string="return None", new_string=KEPT)
    use("StrReplace", path=f"{cwd}/cart.py", old_string=OLD, new_string=KEPT)
    use("Shell", command=TESTS)
    add("assistant", {"type": "text", "text": "Done.\n\n[REDACTED]"})
    return [*lines, {"type": "turn_ended", "status": "success"}]


AGENTS = {"gemini-cli": gemini, "opencode": opencode, "pi": pi, "copilot": copilot, "cursor": cursor}
