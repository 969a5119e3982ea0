import pytest


@pytest.fixture
def write(tmp_path):
    """Write text or bytes to a file and return its path."""

    def write_file(content, name="log.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file


@pytest.fixture(scope="session")
def pairs():
    """List a log's rows as (user id, item id)."""

    def list_pairs(log):
        assert log.users.dtype == log.items.dtype == "int32"
        rows = zip(log.users, log.items, strict=True)
        found = [(log.user_ids[user], log.item_ids[item]) for user, item in rows]
        assert log.user_ids == sorted({user for user, _ in found})
        assert log.item_ids == sorted({item for _, item in found})
        return found

    return list_pairs
