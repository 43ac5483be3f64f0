"""Models that a release wrote must keep opening, whole."""

import json
from pathlib import Path

import pytest

import armwise
from armwise.storage import read_model
from tests.fixtures.make_models import behaviour

MODELS = sorted((Path(__file__).parent / "fixtures").glob("models-format-*/*.armwise"))


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_stored_model_opens_whole(path, tmp_path):
    bandit, expected = armwise.load(path), json.loads((path.parent / "expected.json").read_text())[path.stem]
    bandit.save(tmp_path / "again")
    (description, arrays), (description_again, arrays_again) = read_model(path), read_model(tmp_path / "again")
    assert description_again == description
    assert all(arrays_again[name].tobytes() == array.tobytes() for name, array in arrays.items())
    assert behaviour(bandit) == expected | {"scores": pytest.approx(expected["scores"], rel=1e-4, abs=1e-6)}
