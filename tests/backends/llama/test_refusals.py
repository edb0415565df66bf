import pytest

from landwater.backends.resources import lanes_that_fit
from tests.support.tiny import write_tiny


@pytest.fixture
def ask(cli):
    return lambda model, *more: cli("run", "--model", model, "--step", 60, "--out", "out", *more)


def test_a_missing_file(ask):
    ask("absent.gguf").refused("absent.gguf", "models list")


def test_a_file_that_is_no_gguf(ask, tmp_path):
    (tmp_path / "page.gguf").write_text("<html>Not found</html>")
    ask("page.gguf").refused("page.gguf", "GGUF")


@pytest.mark.parametrize("kept", [0, 30, 2000, -1000])
def test_a_truncated_file(ask, tiny, tmp_path, kept):
    (tmp_path / "cut.gguf").write_bytes(tiny().read_bytes()[:kept])
    ask("cut.gguf").refused("cut.gguf")


def test_an_unknown_architecture_gets_llama_cpps_reason(ask, tiny):
    ask(tiny("futurenet", "F32")).refused("unknown model architecture", "futurenet")


def test_an_embedding_model(ask, tiny):
    ask(tiny("llama", "F32", keys=(("pooling_type", 1),))).refused("embedding")


def test_a_vocabulary_without_weights(ask, data):
    ask(data / "chat/ggml-vocab-llama-spm.gguf").refused("ggml-vocab-llama-spm")


def test_a_file_that_would_abort_llama_cpp(ask, tiny):
    ask(tiny("gemma4", "F32", keys=(("attention.shared_kv_layers", 1),))).refused(".gguf")


def test_a_prompt_past_the_limit(ask, tiny):
    ask(tiny(), "--system", "word " * 1000).refused("4,096")


def test_a_nan_logit_fails_the_run(ask, tiny, tmp_path):
    ask(tiny("llama", "F32", flaw="nan"), "--force").refused("NaN", code=1)
    assert not (tmp_path / "out/scores.json").exists()


def test_a_split_model_is_hashed_whole_and_a_missing_part_named(ask, cli, tmp_path):
    write_tiny(tmp_path / "m.gguf", quant="F32", split=12)
    first, second = sorted(tmp_path.glob("m-*.gguf"))
    ask(first).ok()
    assert (tmp_path / "out/run.json").read_text().count("-of-00002.gguf") == 2
    second.unlink()
    ask(first).refused(second.name)


def test_lanes_shrink_to_the_memory_at_hand():
    def lanes(memory_gb):
        return lanes_that_fit(lane_bytes=2e8, weight_bytes=27e9, memory_bytes=memory_gb * 1e9)

    assert 1 == lanes(1) < lanes(30) < lanes(64) == 32
