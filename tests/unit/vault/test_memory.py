import pytest
from hypothesis import given
from hypothesis import strategies as st

from gca.core.schema.memory import Fact
from gca.vault.layout import Vault
from gca.vault.memory import Memory


@given(st.text(min_size=1).filter(str.strip), st.text(min_size=1).filter(str.strip))
def test_any_fact_comes_back_exactly(tmp_path_factory, name, value):
    vault, name = Vault(tmp_path_factory.mktemp("vault")), " ".join(name.replace("\0", "0").split())
    Memory(vault, pytest.fail).remember(Fact(name, value))
    assert Memory(vault, pytest.fail).facts() == [Fact(name, value)]
