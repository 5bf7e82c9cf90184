import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tidemill.cli.init import toml_value
from tidemill.core.errors import UsageError
from tidemill.engine.project import load_project

CLEAN = 'preset = "production"\n\n[adapter]\nlora_rank = 8\nloss_on = "all"\nprompts = ["Größe?"]\n'


@pytest.fixture
def load(tmp_path):
    def load(text, overrides=None):
        (tmp_path / "tidemill.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_project(overrides, tmp_path / "tidemill.toml").settings

    return load


def test_the_production_preset_has_the_reference_values_and_the_file_overrides_it(load):
    adapter = load(CLEAN).adapter

    assert (adapter.base_model, adapter.lora_alpha, adapter.max_length) == (
        "meta-llama/Llama-3.1-70B-Instruct",
        16,
        2048,
    )
    assert adapter.lora_rank == 8
    assert load("").adapter.base_model == "HuggingFaceTB/SmolLM2-135M-Instruct"


def test_run_config_beats_the_environment_which_beats_the_file(load, monkeypatch):
    monkeypatch.setenv("TIDEMILL_ADAPTER__LORA_RANK", "4")
    monkeypatch.setenv("TIDEMILL_ADAPTER__SEED", "5")
    monkeypatch.setenv("TIDEMILL_ADAPTER__TARGET_MODULES", '["q_proj"]')
    monkeypatch.setenv("TIDEMILL_PDF_PASSWORDS", "no setting")

    adapter = load(CLEAN, {"adapter": {"seed": 6}}).adapter

    assert (adapter.lora_rank, adapter.seed, adapter.target_modules, adapter.loss_on) == (4, 6, ["q_proj"], "all")


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-32"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n  "),
        CLEAN.replace("adapter", "Adapter").replace("lora_rank", "LORA_RANK").replace('"all"', '"All"'),
        CLEAN.replace('preset = "production"', 'PRESET = "Production"'),
    ],
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(load, saved):
    assert load(saved) == load(CLEAN)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[adapter]\nlerning_rate = 1", "adapter.lerning_rate: no such setting. Did you mean learning_rate?"),
        ("[adaptor]\nseed = 1", "adaptor: no such setting. Did you mean adapter?"),
        ("learning_rate = 1", "Did you mean adapter.learning_rate?"),
        ("[adapter]\nlora_dropout = 1.5", "adapter.lora_dropout: 1.5 is out of range. The nearest valid value is 0.9."),
        ("[adapter]\nlearning_rate = nan", "adapter.learning_rate"),
        ("[adapter]\nlora_rank = true", "adapter.lora_rank: must be a number."),
        ('[adapter]\nlora_rank = "many"', "adapter.lora_rank: should be a valid integer"),
        ("[adapter]\nseed = 1\nSeed = 2", "seed is given twice"),
        ('preset = "labtop"', "Did you mean laptop?"),
        ('products = ["adaptor"]', "Did you mean adapter?"),
        ("adapter = 3", "adapter: should be a table"),
        ("[adapter", "is not valid TOML"),
        (b'preset = "\xe9"', "line 1: not UTF-8"),
        ("seed = 1".encode("utf-16-le"), "without a byte order mark. Save it as UTF-8."),
        ('[documents]\nsource = "gs://bucket"', "documents.source: must be a folder or s3://"),
        ('[automation]\ntimezone = "Mars/Olympus"', "is no time zone"),
        ('[destinations]\nqlora_adapter = ["gitea://team/a"]', "needs gitea.url"),
        ('[destinations]\nqlora_adapter = ["hf://team"]', "must name a repository"),
        ('[destinations]\nqlora_adapter = ["hf://datasets/team"]', "must name a repository"),
        ('[destinations]\nqlora_adapter = ["hf://team/a/../b"]', "must stay below"),
        ('[destinations]\nqlora_adapter = [{url = "hf://t/a", branch = "--force"}]', "git must accept"),
        ('[destinations]\nqlora_adapter = ["hf://t/a"]\nint8_onnx = ["hf://t/a/"]', "named twice"),
        pytest.param("a = " + "[" * 5000, "nested deeper", id="nesting"),
        pytest.param("#" * 2_000_000, "larger than the limit", id="size"),
    ],
)
def test_a_bad_setting_is_named_with_its_remedy(load, text, message):
    with pytest.raises(UsageError) as error:
        load(text)

    assert message in str(error.value)
    assert "\n" not in str(error.value)


def test_credentials_in_a_url_are_refused_and_not_repeated(load):
    with pytest.raises(UsageError, match="must not hold credentials") as error:
        load('[gitea]\nurl = "https://me:hunter2@git.example.test"')

    assert "hunter2" not in str(error.value)


def test_relative_paths_and_the_home_start_at_the_file(load, tmp_path):
    (tmp_path / "models/base").mkdir(parents=True)

    settings = load('[documents]\nsource = "in/../pdfs"\n[adapter]\nbase_model = "models/base"')

    assert settings.documents.source == str(tmp_path / "pdfs")
    assert settings.adapter.base_model == str(tmp_path / "models/base")
    assert load_project(file=tmp_path / "tidemill.toml").home == tmp_path / ".tidemill"


@given(
    st.recursive(
        st.text() | st.integers(-99, 99) | st.booleans(), lambda of: st.lists(of) | st.dictionaries(st.text(), of)
    )
)
def test_any_value_that_init_writes_reads_back(value):
    assert tomllib.loads(f"value = {toml_value(value)}")["value"] == value
