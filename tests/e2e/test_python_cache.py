from pathlib import Path

import numpy as np
import onnx
import pytest
from graphkiln import InferenceSession, _cache, _native
from models import floats, save_model

pytestmark = pytest.mark.usefixtures("workplace")


@pytest.fixture(params=["new files", "settled files"], autouse=True)
def file_age(request, monkeypatch):
    """The cache trusts the times of files that have not changed for a while."""
    if request.param == "settled files":
        monkeypatch.setattr(_cache, "_SETTLING_SECONDS", -1)


@pytest.fixture
def builds(monkeypatch):
    made, compile_model = [], _native.compile
    monkeypatch.setattr(_native, "compile", lambda *a: made.append(a) or compile_model(*a))
    return made


def save_adder(amount, size=300):
    model = f"(float[n,1] x) => (float[n,{size}] y) {{ y = Add(x, w) }}"
    return save_model(model, w=np.full(size, amount, np.float32) + np.arange(size, dtype="f4"))


def added(model="model.onnx", cache="cache", **options):
    return InferenceSession(model, cache=cache, **options).run(None, {"x": floats([0])})[0][0, 0]


def test_a_model_is_compiled_once_for_each_content_and_options(builds):
    save_adder(1)
    assert [added(), added(), added(Path("model.onnx").read_bytes())] == [1, 1, 1]
    assert len(builds) == 1
    assert added(input_shape="x:1,1") == 1
    save_adder(2)
    assert added() == 2
    assert len(builds) == 3


def test_external_data_is_part_of_the_key():
    for amount in (1, 2):
        folder = Path(f"copy{amount}")
        folder.mkdir()
        model = onnx.load(save_adder(amount))
        onnx.save(model, folder / "m.onnx", save_as_external_data=True, location="w" * 200)
        assert added(folder / "m.onnx") == amount
    assert Path("copy1/m.onnx").read_bytes() == Path("copy2/m.onnx").read_bytes()
    Path("copy2", "w" * 200).replace(Path("copy1", "w" * 200))
    assert added("copy1/m.onnx") == 2


@pytest.mark.parametrize("damage", [b"", b"[1, 2, 3]", b"IMOD" + bytes(999)])
def test_a_damaged_cache_heals(builds, damage):
    added(save_adder(1))
    for path in Path("cache").iterdir():
        path.write_bytes(damage)
    assert [added(), added()] == [1, 1]
    assert len(builds) == 2


def test_a_cache_that_cannot_be_written_does_no_harm():
    save_adder(1)
    assert added(cache="model.onnx/not_a_folder") == 1
    added()
    (entry,) = Path("cache").glob("*.om")
    entry.unlink()
    entry.mkdir()
    assert added() == 1


def test_it_can_be_moved_or_turned_off(monkeypatch):
    monkeypatch.setenv("KILN_CACHE", "elsewhere")
    added(save_adder(1), cache=False)
    with monkeypatch.context() as patch:
        patch.setenv("KILN_CACHE_MB", "0")
        added(cache=True)
    assert not Path("elsewhere").exists()
    added(cache=True)
    assert len(list(Path("elsewhere/models").glob("*.om"))) == 1


def test_it_is_bounded_and_removes_only_its_own_files(monkeypatch):
    monkeypatch.setenv("KILN_CACHE_MB", "1")
    Path("cache").mkdir()
    Path("cache/mine.om").write_bytes(bytes(2_000_000))
    for amount in range(5):
        assert added(save_adder(amount, size=100_000)) == amount
    assert len(list(Path("cache").glob("*.om"))) == 2 + 1
    assert Path("cache/mine.om").exists()
