import pytest

from sediment_assets.demo.organisation import said, wrote


@pytest.fixture
def work(org):
    """Add a session that writes a file, which is accepted, pushed and tested. Returns its call."""
    repository = org.repository("shop", "7")

    def session():
        name = org.new_id("session").replace("-", "_")
        code = f"def {name}(cart_{name}):\n    return sum(item_{name}.price for item_{name} in cart_{name})\n"
        call = org.call(name, [said("user", f"Write {name}")], wrote(org.new_id("tool"), f"{name}.py", code))
        org.decide(call)
        repository.commit({f"{name}.py": code})
        repository.push(name)
        repository.ci("passed")
        return call

    return session
