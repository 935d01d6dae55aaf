"""Fixtures for a session whose accepted edit is one file."""

import pytest

from sediment_assets.demo.organisation import said, wrote


@pytest.fixture
def code():
    return lambda name: "".join(f"{name}_{number} = compute_{name}({number + 2})\n" for number in range(4))


@pytest.fixture
def edit(org, code):
    """A session writes the file of its own name, and a person accepts that."""

    def run(session, explicit=True, **fields):
        reply = wrote(org.new_id("tool"), f"{session}.py", code(session))
        call = org.call(session, [said("user", f"Write {session}.")], reply, inference_call_id=session, **fields)
        org.decide(call, explicit=explicit, user_id=fields.get("user_id"))
        return call

    return run


@pytest.fixture
def work(edit, code):
    """Such an edit is committed and pushed."""

    def run(repository, session, **fields):
        edit(session, **fields)
        sha = repository.commit({f"{session}.py": code(session)})
        repository.push(session)
        return sha

    return run
