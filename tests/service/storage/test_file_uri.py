"""A store opens under a name with characters that a URI reserves."""

import pytest

import goldlog


@pytest.mark.parametrize("name", ["a b", "a?mode=ro", "a#b", "a%41", "é"])
def test_store_opens_at_exact_path(tmp_path, name):
    (directory := tmp_path / name).mkdir()

    with goldlog.connect(directory / name, actor="ana") as client:
        client.init("gold", "pr-review")
        client.add("c")
        assert [case.id for case in client.cases().cases] == ["c"]

    assert (directory / name).stat().st_size > 0
    assert (directory / f"{name}-projections").stat().st_size > 0
