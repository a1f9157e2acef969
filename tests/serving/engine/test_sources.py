"""Model sources and chat template selection, with no network and no model."""

import json

import pytest

from tests.support.engine import write_files
from toolqual.errors import InputError
from toolqual.serving.engine.chat_template import detect_family, read_bundled_template
from toolqual.serving.engine.sources import DirectorySource, RegistrySource, select_files


def write_model(directory, model_type="llama", vocabulary_size=49152, template="an AI assistant named SmolLM"):
    files = {
        "config.json": json.dumps({"model_type": model_type, "vocab_size": vocabulary_size}),
        "tokenizer_config.json": json.dumps({"chat_template": template}),
        "model.safetensors": "weights",
    }
    return write_files(directory, files)


def test_smollm2_under_any_name_gets_bundled_template(tmp_path):
    assert "<tool_call>" in read_bundled_template(detect_family(write_model(tmp_path)), "mine")


@pytest.mark.parametrize("overrides", [{"model_type": "smollm3"}, {"vocabulary_size": 128256}, {"template": None}])
def test_unknown_family_without_template_is_rejected_before_import(overrides, tmp_path):
    source = DirectorySource(write_model(tmp_path / "SmolLM2-Instruct", **overrides))
    with pytest.raises(InputError, match="Set `template`"):
        source.fetch_model(tmp_path / "work", has_template=False, log_message=print)
    assert not (tmp_path / "work").exists()


def test_directory_version_changes_with_weights(tmp_path):
    original_version = DirectorySource(write_model(tmp_path)).version
    assert DirectorySource(tmp_path).version == original_version
    (tmp_path / "model.safetensors").write_text("retrained weights")
    assert DirectorySource(tmp_path).version != original_version


def test_select_files_keeps_only_import_inputs():
    expected = ["config.json", "model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors", "tokenizer.json"]
    others = ["onnx/model.onnx", "model/old.safetensors", "consolidated.safetensors", "pytorch_model.bin", "README.md"]
    assert select_files(others + expected, "some/model") == expected


@pytest.mark.parametrize(
    ("name", "expected_url"),
    [
        ("small", "https://registry.ollama.ai/v2/library/small/manifests/latest"),
        ("me/small:1.7b", "https://registry.ollama.ai/v2/me/small/manifests/1.7b"),
        ("http://127.0.0.1:5000/me/small:q8", "http://127.0.0.1:5000/v2/me/small/manifests/q8"),
    ],
)
def test_registry_name_gets_ollama_defaults(name, expected_url):
    assert RegistrySource(name).manifest_url == expected_url
