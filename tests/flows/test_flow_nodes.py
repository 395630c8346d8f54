import pytest

from evalog.evaluation.batch.flow_run import try_flow
from evalog.models.connections import CustomConnection, OpenAIConnection, make_connection
from evalog.schemas.errors import NotFoundError
from tests.flows.flow_kit import node, one_node_flow, run_flow, write_flow, xs, ys


def test_references_literals_and_async_tools(tmp_path):
    files = {
        "select.py": """
            import types
            @tool(name="Source")
            async def source():
                await asyncio.sleep(0)
                return {"a": [types.SimpleNamespace(b={"k.k": 5})]}
        """,
        "use.py": """
            from typing import Optional
            @tool
            def use(deep, text, n: "Optional[int]", flag: bool, items: list, word: str, blank: int = 4):
                items.append(0)
                return deep, text, n, flag, items, word, blank
        """,
    }
    inputs = {"deep": "${select.output.a[0].b['k.k']}", "text": "of ${flow.x}", "n": "7", "flag": "False"}
    nodes = [node("use", inputs | {"items": [1], "word": 12, "blank": ""}), node("select", {})]
    flow = write_flow(tmp_path, {"x": "int"}, {"y": "${use}", "x": "${flow.x}", "z": "fixed"}, nodes, files)
    _, lines = run_flow(flow, xs(1, 2))
    assert lines[1].outputs == {"y": [5, "of ${flow.x}", 7, False, [1, 0], "12", 4], "x": 2, "z": "fixed"}


def test_outputs_that_json_cannot_hold(tmp_path):
    code = "import numpy\nreturn [(c for c in 'ab'), float('nan'), {1}, numpy.float32(0.5), '\\ud83d'][x]"
    _, lines = run_flow(one_node_flow(tmp_path, code), xs(0, 1, 2, 3, 4))
    assert ys(lines) == ["ab", None, None, 0.5, "\ufffd"]
    assert [line.scores for line in lines] == [{}, {}, {}, {"y": 0.5}, {}]
    assert [line.error for line in lines if line.error] == ["output 'y': TypeError: JSON cannot hold a set"]


def test_a_missing_property_fails_the_line(tmp_path):
    files = {"a.py": "@tool\ndef a(x): return x"}
    nodes = [node("a", {"x": "${inputs.x}"})]
    _, lines = run_flow(
        write_flow(tmp_path, {"x": "object"}, {"y": "${a.output.k}"}, nodes, files), xs({"k": 1}, {})
    )
    assert ys(lines) == [1, None]
    assert "${a.output.k}: the dict has no 'k'" in lines[1].error


def test_promptflow_names_exist_only_in_workers(tmp_path):
    code = """
        import promptflow
        from promptflow.core import log_metric
        from promptflow.connections import AzureOpenAIConnection, CustomStrongTypeConnection
        from promptflow.contracts.types import FilePath, Secret
        from promptflow.tracing import start_trace
        from promptflow._core.tool import InputSetting
        start_trace(collection="c")
        log_metric("ignored", "outside aggregation")
        heavy = {"yaml", "jinja2", "msgspec", "urllib3", "openai"} & sys.modules.keys()
        return [promptflow.tool is promptflow.core.tool, sorted(heavy)]
    """
    line, run = try_flow(one_node_flow(tmp_path, code), {"x": 1})
    assert (line.error, line.outputs, run.metrics) == (None, {"y": [True, []]}, {})
    with pytest.raises(ModuleNotFoundError):
        __import__("promptflow")


def test_connections_reach_tools_and_their_secrets_do_not_come_back(tmp_path):
    code = """
        from promptflow import ToolProvider
        from promptflow.connections import CustomConnection, CustomStrongTypeConnection
        from promptflow.contracts.types import Secret

        class Mine(CustomStrongTypeConnection):
            token: Secret
            region: str = "unset"

        class Provider(ToolProvider):
            def __init__(self, typed: Mine):
                self.typed = typed

            @tool
            def use(self, x, plain: CustomConnection):
                if x:
                    raise ValueError(dict(plain))
                names = ("KEY", "JSON", "WHO")
                return [self.typed.region, len(plain.token), repr(plain), *map(os.environ.get, names)]
    """
    flow = write_flow(
        tmp_path,
        {"x": "int"},
        {"y": "${use.output}"},
        [node("use", {"x": "${inputs.x}", "plain": "mine", "typed": "mine"})],
        {"use.py": code},
        environment_variables={"KEY": "${mine.token}", "JSON": {"a": 1}, "WHO": "flow"},
    )
    connections = {"mine": CustomConnection({"token": "hunter2\\hunter2"}, {"region": "eu"}, name="mine")}
    _, lines = run_flow(flow, xs(0, 1), connections=connections.__getitem__, environment={"WHO": "run"})
    shown = "CustomConnection(name='mine', region='eu', token='***')"
    assert ys(lines)[0] == ["eu", 15, shown, "***", '{"a": 1}', "run"]
    assert "{'region': 'eu', 'token': '***'}" in lines[1].error
    with pytest.raises(NotFoundError, match="connection 'mine'"):
        run_flow(flow, xs(0))


def test_a_connection_is_rebuilt_from_its_parts():
    first = OpenAIConnection("sk-secret", base_url="http://127.0.0.1/v1", name="local")
    second = make_connection(first.name, first.TYPE, first.configs, first.secrets)
    assert (type(second), second.api_key, second["base_url"]) == (
        OpenAIConnection,
        "sk-secret",
        first.base_url,
    )
    assert "sk-secret" not in f"{second} {second!r}"


def test_a_bypassed_input_takes_its_default_and_is_otherwise_none(tmp_path):
    files = dict.fromkeys(("off.py", "use.py"), "@tool\ndef run(a='default', **more): return [a, more]")
    nodes = [
        node("off", {}, activate={"when": "${inputs.x}", "is": 0}),
        node("use", {"a": "${off}", "b": "${off.output.part}"}, activate={"when": "${inputs.x}", "is": 1}),
    ]
    line, _ = try_flow(write_flow(tmp_path, {"x": "int"}, {"y": "${use}"}, nodes, files), {"x": 1})
    assert (line.outputs, line.bypassed) == ({"y": ["default", {"b": None}]}, ["off"])
