from pathlib import Path

from gca.store.layout import Store
from gca.store.outputs import Outputs


def test_an_output_that_is_deleted_by_hand_makes_room(tmp_path):
    outputs = Outputs(Store(tmp_path), quota=30)
    paths = [Path(outputs.put(1, b"x" * 10)) for _ in range(3)]
    paths[1].unlink()
    paths.append(Path(outputs.put(1, b"x" * 10)))
    assert [path.exists() for path in paths] == [True, False, True, True]
    paths.append(Path(outputs.put(1, b"x" * 10)))
    assert [path.exists() for path in paths] == [False, False, True, True, True]
