import polars as pl
import pytest

from sediment_assets.demo.organisation import said, wrote


@pytest.fixture
def work(org):
    """Add a session that writes a file, which is accepted, pushed and tested. Returns its call's id."""
    repository = org.repository("shop", "7")

    def session():
        name = org.new_id("session").replace("-", "_")
        code = f"def {name}(cart_{name}):\n    return sum(item_{name}.price for item_{name} in cart_{name})\n"
        call = org.call(name, [said("user", f"Write {name}")], wrote(org.new_id("tool"), f"{name}.py", code))
        org.decide(call)
        repository.commit({f"{name}.py": code})
        repository.push(name)
        repository.ci("passed")
        return call["inference_call_id"]

    return session


@pytest.fixture
def current(lake):
    """The calls in `current/sft_curated`, as a plain Delta client reads them."""
    uri = lake.store.objects.uri("current/sft_curated")
    return lambda: sorted(pl.read_delta(uri)["metadata"].struct["completion_id"])
