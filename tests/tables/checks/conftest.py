from tests.tables.training.conftest import desk, made  # noqa: F401
