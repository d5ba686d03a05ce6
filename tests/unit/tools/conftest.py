import pytest

from tests.unit.tools.file_tools import FileTools


@pytest.fixture
def files(tmp_path):
    return FileTools(tmp_path)
