"""The pytest plugin. It loads in every pytest session, so it imports the rest of gca only when it is used."""

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from gca.testing import TemporaryVault


@pytest.fixture
def gca_vault(tmp_path_factory: pytest.TempPathFactory) -> "TemporaryVault":
    """Provide an empty workspace and vault in which to run a mission."""
    from gca.testing import TemporaryVault

    return TemporaryVault(tmp_path_factory.mktemp("gca"))
