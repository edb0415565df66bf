import pytest
from huggingface_hub import constants

from tests.support.hub import Hub


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """The stand-in, for this process and its children. Models are kept in `tmp_path / "m"`."""
    server = Hub()
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    monkeypatch.setenv("LANDWATER_MODELS", str(tmp_path / "m"))
    monkeypatch.delenv("HF_TOKEN", raising=False)
    # huggingface-hub reads HF_ENDPOINT only on import.
    monkeypatch.setattr(constants, "ENDPOINT", server.url)
    template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    yield server
    server.stop()
