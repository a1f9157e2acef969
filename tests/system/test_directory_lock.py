"""The lock on an output directory."""

import pytest

from toolqual.errors import InputError
from toolqual.system.files import LOCK_FILE, lock_directory


def test_lock_excludes_second_writer_and_preserves_existing_file(tmp_path):
    (tmp_path / LOCK_FILE).write_text("user data")
    with lock_directory(tmp_path), pytest.raises(InputError, match="Another process"), lock_directory(tmp_path):
        pass
    assert (tmp_path / LOCK_FILE).read_text() == "user data"
