from tests.tables.work import code, edit, work  # noqa: F401
