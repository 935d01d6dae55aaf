import json

from sediment_assets.export.profiles import ordering


def test_a_long_file_opens_with_the_shortest_example_of_each_shape(monkeypatch):
    def ordered():
        return ordering.shapes_first(rows, lambda row: json.dumps(row).encode())

    plain = [{"prompt": [{"role": "user", "content": "a" * size}], "tools": []} for size in range(99, 0, -1)]
    late = [plain[0] | {"tools": [{"parameters": {name: {"type": "string"}}}]} for name in ("bb", "ccc", "dddd")]
    rows = [*plain, *late, reasoned := {"prompt": [{"role": "assistant", "reasoning": "a long one"}], "tools": []}]
    assert ordered() == rows
    monkeypatch.setattr(ordering, "FIRST_CHUNK", 1000)
    assert ordered() == [plain[-1], reasoned, *late[:2], *plain[:-1], late[2]]
