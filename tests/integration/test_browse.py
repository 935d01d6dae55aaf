"""`sediment browse` in Chromium, with markup in every field that a user controls."""

import os
import shlex
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

from playwright.sync_api import expect, sync_playwright

from sediment_assets.demo.organisation import said
from tests.integration.servers import PATIENCE_SECONDS, free_port, program

expect.set_options(timeout=PATIENCE_SECONDS * 1000)


def markup(field):
    return f"""{field}"'></title></pre></option><img src=x onerror=alert(1)><script>alert(2)</script>{{{{7*7}}}}"""


SESSION, PATH, REPO = markup("../session#?&"), "<img src=x onerror=alert(1)>.py", "<img src=x>"
CODE = f"def greet(name):\n    return '''{markup('code')}''' + name\n"


def tell(org):
    shop, history = org.repository("shop", repository_id="1"), [said("system", markup("system"))]
    shop.fields["repo"] = org.facts["pushes"][0]["repo"] = f"acme/{REPO}"
    shop.switch("greeting", new=True)
    history.append(said("user", markup("walrus")))
    tools = [
        (markup("tool"), {markup("key"): markup("value")}, markup("result")),
        ("Bash", {"command": f"pytest {shlex.quote(markup('check'))}"}, "1 passed in 0.1s"),
        ("Write", {"file_path": PATH, "content": CODE}, "Done."),
    ]
    for number, (name, arguments, result) in enumerate(tools):
        thought, used = {"type": "reasoning", "content": markup("thought")}, {"id": markup(f"id{number}")}
        reply = {
            "role": "assistant",
            "parts": [thought, {"type": "tool_call", "name": name, "arguments": arguments} | used],
        }
        call = org.call(SESSION, history, reply, model=markup("model"), inference_call_id=markup(f"call{number}"))
        history += [reply, {"role": "tool", "parts": [{"type": "tool_call_response", "result": result} | used]}]
    org.decide(call)
    org.call(
        SESSION, [*history, said(markup("role"), "Hello.")], said("assistant", markup("answer")), model=markup("model")
    )
    shop.commit({PATH: CODE}, f"{markup('subject')}\n\n{markup('body')}")
    shop.push(SESSION)
    shop.ci("passed", markup("workflow"))
    shop.merge_pull_request(1, "greeting")
    shop.report_pull_request(1, "merged", title=markup("title"))
    org.call("plain", [said("user", "Greet the walrus.")], said("assistant", "Hello."))


def holds(page, *texts):
    """As text, and as nothing else."""
    page.wait_for_load_state()
    shown = page.locator("body").text_content()
    assert [text for text in texts if text not in shown] == []
    assert page.locator("img, body script, [onerror]").count() == 0


@contextmanager
def another_site(folder):
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_lead_goes_from_a_search_to_a_conversation_to_its_commit(org, lake, machines, sediment, tmp_path):
    tell(org)
    lake.publish()
    machines.start("server", "browse", SESSION, "--port", port := free_port(), port=port)
    home, surprises = f"http://127.0.0.1:{port}", []
    with sync_playwright() as playwright, another_site(tmp_path) as other:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        page = browser.new_context(permissions=["clipboard-read", "clipboard-write"]).new_page()
        page.set_default_timeout(PATIENCE_SECONDS * 1000)
        page.on("dialog", lambda dialog: (surprises.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda message: surprises.append(message.text))
        page.route(lambda url: not url.startswith((home, other)), lambda to: (surprises.append(to), to.abort()))

        page.goto(home)
        page.get_by_label("Search").fill(markup("walrus"))
        page.get_by_label("model").select_option(markup("model"))
        page.get_by_role("button", name="Search").click()
        expect(page.locator("mark").first).to_have_text("walrus")
        expect(page.get_by_label("Search")).to_have_value(markup("walrus"))
        holds(page, "1 session", markup("model"), REPO)

        page.locator("td a").click()
        expect(page.get_by_role("heading", name="What became of it")).to_be_visible()
        fields = "system", "role", "walrus", "thought", "tool", "key", "value", "result", "answer", "title", "subject"
        holds(page, SESSION, PATH, *map(markup, fields))
        expect(page.locator(".trained .added").last).to_contain_text(markup("code"))
        session = page.url
        assert session in (machines.folder / "server" / "log").read_text().split()

        page.get_by_role("link", name=markup("subject")).click()
        expect(page.get_by_role("heading", level=1)).to_have_text(markup("subject"))
        expect(page.locator(".added").last).to_contain_text(markup("code"))
        holds(page, PATH, REPO, *map(markup, ("body", "workflow", "title")))

        page.goto(session)
        page.get_by_role("link", name="turn 3 · why").click()
        expect(page.get_by_role("link", name="its session")).to_be_visible()
        holds(page, markup("call2"), markup("code"))
        page.goto(f"{home}/set?name=rlvr_rollouts")
        page.locator("tr", has_text=markup("model")).get_by_role("link").click()
        expect(page.get_by_role("heading", name="Its evidence")).to_be_visible()
        holds(page, SESSION, markup("code"))

        page.go_back()
        page.locator("tr", has_text=markup("model")).get_by_role("checkbox").check()
        page.get_by_role("button", name="Give the command").click()
        page.get_by_role("button", name="Copy").click()
        expect(page.get_by_role("button", name="Copied")).to_be_visible()
        assert sediment(*shlex.split(page.evaluate("navigator.clipboard.readText()"))[2:]).code == 0
        assert surprises == []
        assert page.goto(session).status == 404
        holds(page, SESSION)

        (tmp_path / "index.html").write_text(f'<a href="{home}">go</a>')
        page.goto(other)
        with page.expect_response(f"{home}/") as answered:
            page.get_by_role("link").click()
        assert answered.value.status == 403

    if os.geteuid() == 0 and sys.platform == "linux":  # only then is there a way to be another user
        ask = (
            f"exec 3<>/dev/tcp/127.0.0.1/{port}; printf 'GET / HTTP/1.0\\r\\nHost: localhost\\r\\n\\r\\n' >&3; cat <&3"
        )
        answer = subprocess.run(["bash", "-c", ask], user="nobody", cwd="/", capture_output=True, text=True).stdout
        assert answer.endswith("only to the user who started it.")
