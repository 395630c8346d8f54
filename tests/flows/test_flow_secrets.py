from evalog.models.secret_names import is_secret_name
from tests.flows.flow_kit import one_node_flow, run_flow, xs


def test_names_of_secrets():
    secrets = ["api_key", "apiKey", "PGPASSWORD", "HF_TOKEN", "client_secret", "API_KEY_2"]
    settings = ["max_tokens", "token_url", "keywords", "base_url", "TOKENIZERS_PARALLELISM"]
    assert list(filter(is_secret_name, secrets + settings)) == secrets


def test_a_connection_file_is_not_pinned(tmp_path):
    files = {
        "azure.yml": "name: c\ntype: azure_open_ai\napi_key: sk-in-folder\n",
        "labels.yml": "type: list\n",
    }
    flow = one_node_flow(tmp_path, "return x", files=files)
    assert list(flow.snapshot().files) == ["flow.dag.yaml", "labels.yml", "line.py"]


def test_errors_hide_given_and_inherited_variables(tmp_path, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "inherited")
    flow = one_node_flow(
        tmp_path, 'raise ValueError(" ".join(map(os.getenv, ["MY_KEY", "DB_PASSWORD", "MODE"])))'
    )
    _, [line] = run_flow(flow, xs(1), environment={"MY_KEY": "sk-given", "MODE": "strict"})
    assert "ValueError: *** *** strict" in line.error
