"""List prices, users' prices, and every total saying how many calls it leaves out."""

import json
import subprocess
import sys
import time
from datetime import UTC, datetime
from decimal import Decimal

import genai_prices
import pytest

import evalog
from evalog.formats.traces.costs.pricing import cost_of
from evalog.formats.traces.costs.tokens import Tokens
from evalog.schemas.prices import Price
from evalog.server.prices.list_prices import ListedModel, find_listed, providers
from tests.support.processes import eventually
from tests.support.spans import attributes_of, chat_trace, send

JANUARY = datetime(2026, 1, 15, 12, tzinfo=UTC)


def call(model, sent=1000, received=100, start=None, **more):
    """A trace with one call. `more` are token counts, or the provider."""
    trace = chat_trace("q", model=model, start=start)
    del trace[1].attributes[-2:]
    keys = {"provider": "llm.provider", "read": "llm.token_count.prompt_details.cache_read"}
    counts = {"llm.token_count.prompt": sent, "llm.token_count.completion": received} if sent else {}
    trace[1].attributes.extend(attributes_of(counts | {keys[name]: value for name, value in more.items()}))
    return trace


def costs_of(server, name, *traces):
    return [evalog.get_trace(trace_id).cost for trace_id in send(server, name, *traces)]


def test_every_list_price_gives_the_cost_that_the_package_itself_does():
    compared = 0
    for provider in providers():
        for model in provider.models:
            if not (price := ListedModel(model).price_at(JANUARY)):
                continue
            for sent in (1000, 200_000, 200_001, 900_000):
                usage = genai_prices.Usage(
                    input_tokens=sent,
                    cache_read_tokens=300,
                    cache_write_tokens=200,
                    output_tokens=50,
                    output_reasoning_tokens=20,
                )
                theirs = model.calc_price(usage, provider, genai_request_timestamp=JANUARY).total_price
                ours = cost_of(Tokens(sent, 50, cache_read=300, cache_write=200, reasoning=20), price)
                assert Decimal(ours) == pytest.approx(theirs), (provider.id, model.id, sent)
            compared += 1
    assert compared > 500


@pytest.mark.parametrize(
    ("model", "provider", "rate"),
    [
        ("gpt-4o", "", 2.5),
        ("GPT-4o-mini-2024-07-18", "openai.chat", 0.15),
        ("some-gateway/gpt-4o", "langchain", 2.5),
        ("models/gemini-2.5-flash", "gcp.gemini", 0.3),
        ("gemini-2.5-flash", "openai", 0.3),
        ("claude-opus-4-1-20250805", "anthropic", 15),
        ("anthropic/claude-opus-4-1", "", 15),
        ("global.anthropic.claude-sonnet-4-5-20250929-v1:0", "aws.bedrock", 3),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", "", 3.3),
        ("groq/llama-3.3-70b-versatile", "", 0.59),
        ("deepseek-chat", "ollama", None),
        ("ollama/mistral-small", "", None),
        ("deepseek-r1:8b", "openai", None),
        ("house-model", "openai", None),
    ],
)
def test_a_model_is_found_under_the_names_that_libraries_send(model, provider, rate):
    listed = find_listed(model, provider)
    assert (listed and listed.price_at(JANUARY).input) == rate


@pytest.mark.slow
def test_the_server_loads_no_list_prices_until_it_needs_one():
    code = "import sys, evalog.server.prices.feature, evalog.server.serve; sys.exit('genai_prices' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_list_prices_follow_the_cache_the_length_and_the_date_of_each_call(server, name):
    traces = (
        call("gpt-4o", 50_000, 200, read=48_000),
        call("gemini-2.5-pro", 100_000, 10_000),
        call("gemini-2.5-pro", 300_000, 10_000),
        call("o3", 100_000, 10_000, start=datetime(2025, 5, 1, tzinfo=UTC).timestamp()),
        call("o3", 100_000, 10_000, start=JANUARY.timestamp()),
    )
    assert costs_of(server, name, *traces) == pytest.approx([0.067, 0.225, 0.9, 1.4, 0.28])


def test_a_users_price_wins_and_a_removed_one_stays_removed(server, name):
    def cost():
        [found] = costs_of(server, name, call("openai/gpt-4-turbo-2024-04-09", read=500))
        return found and round(found * 1e6)

    [first] = send(server, name, call("gpt-4-turbo"))
    evalog.set_price("gpt-4-turbo", 2, 4, cache_read=1)
    assert (cost(), evalog.get_prices()["gpt-4-turbo"]) == (1900, Price(2, 4, cache_read=1))
    evalog.delete_price("gpt-4-turbo")
    assert (cost(), evalog.get_price("gpt-4-turbo")) == (None, None)
    assert "gpt-4-turbo" not in evalog.get_prices()
    evalog.log_feedback(first, "recomputed", True)
    assert evalog.get_trace(first).cost == pytest.approx(0.013)
    evalog.reset_price("gpt-4-turbo")
    assert cost() == 13_000


def test_a_users_price_for_a_deployment_wins_whichever_model_answers(server, name):
    def asked_for(requested):
        trace = call("gpt-4o")
        trace[1].attributes.extend(attributes_of({"llm.request.model_name": requested}))
        return trace

    evalog.set_price(name, 1, 1)
    # This one has a list price, so it is a model that a gateway replaced and not a name for the other.
    evalog.set_price("o1-mini", 1, 1)
    costs = costs_of(server, name, asked_for(name), asked_for("o1-mini"), asked_for("unknown"))
    evalog.reset_price("o1-mini")
    assert costs == pytest.approx([0.0011, 0.0035, 0.0035])


def test_each_call_of_a_trace_has_the_price_that_it_arrived_under(server, name):
    early, late = call(name), call(name)[1]
    late.trace_id, late.parent_span_id = early[0].trace_id, early[0].span_id
    evalog.set_price(name, 1, 0)
    send(server, name, early)
    evalog.set_price(name, 5, 0)
    assert costs_of(server, name, [late]) == [pytest.approx(0.006)]


def test_the_models_that_always_had_a_price_are_listed(server):
    prices = evalog.get_prices()
    assert prices["gpt-4o"] == Price(2.5, 10, cache_read=1.25)
    assert {"gpt-4.1-nano", "gpt-5", "claude-sonnet-4", "claude-haiku-4-5", "text-embedding-3-small"} < set(
        prices
    )


@pytest.mark.parametrize(
    "wrong",
    [
        {"cache_read": -1},
        {"per_call": 1e12},
        {"tiers": [{"above_input_tokens": 0, "input": 1, "output": 1}]},
        {"tiers": [{"above_input_tokens": 9, "input": 1, "output": 1}] * 2},
        {"tiers": [{"above_input_tokens": 9, "input": 1, "output": 1, "cached": 1}]},
    ],
)
def test_a_price_that_cannot_be_is_refused(server, name, wrong):
    with pytest.raises(evalog.InvalidInputError):
        evalog.set_price(name, 1, 1, **wrong)
    assert evalog.get_price(name) is None


def cost_panel(server, name, query=""):
    panels = server.request("GET", f"/api/v1/dashboard?experiment={name}&since=1h{query}").json()["panels"]
    return next(panel for panel in panels if panel["panel_id"] == "cost")


def test_every_total_says_how_many_calls_had_no_price(server, name):
    start = time.time() - 5
    whole, unknown, _ = send(
        server,
        name,
        call("gpt-4o", start=start, read=0),
        call("mine", start=start),
        call("o3", None, start=start),
    )
    assert (evalog.get_trace(whole).unpriced_calls, evalog.get_trace(unknown).unpriced_models) == (
        0,
        ["mine"],
    )
    listed = evalog.list_traces("unpriced_calls > 0", experiment=name)
    assert [(each.cost, each.unpriced_calls) for each in listed] == [(None, 1)] * 2

    def points(metric, **query):
        found = evalog.query_metrics(metric, experiment=name, since="1h", **query)
        return [(point.group, round(point.value, 6), point.unpriced_calls) for point in found]

    for filter in (None, "latency_ms > 0"):
        assert points("cost", filter=filter) == [(None, 0.0035, 2)]
        assert points("unpriced_calls", filter=filter) == [(None, 2, None)]
        by_model = points("cost", aggregate="sum", group_by="model", filter=filter)
        assert by_model == [("gpt-4o", 0.0035, 0), ("mine", 0, 1), ("o3", 0, 1)]
    assert "unpriced_calls" in evalog.list_metrics()

    panel = cost_panel(server, name)
    assert (panel["note"], panel["unpriced_calls"]) == ("2 calls have no price: mine, o3", 2)
    panel = cost_panel(server, name, "&filter=cost>0")
    assert (panel["note"], panel["unpriced_calls"]) == (None, 0)


@pytest.mark.slow
def test_an_alert_on_cost_says_how_many_calls_had_no_price(server, name):
    send(server, name, call("gpt-4o"), call("mine"))
    alert = evalog.create_alert(name, "cost", ">", 0.001, aggregate="sum", experiment=name)
    try:
        for found in (alert.reading(), *eventually(alert.history)):
            assert (found.value, found.unpriced_calls) == (pytest.approx(0.0035), 1)
            assert found.note.startswith("1 call has no price")
    finally:
        alert.delete()


@pytest.mark.slow
def test_the_commands_set_every_rate_and_show_unpriced_calls(server, name):
    tier = {"input": 3, "output": 4, "above_input_tokens": 10}
    server.cli("price", "set", name, 1, 2, "--cache-read", 0.5, "--tier", json.dumps(tier))
    shown = json.loads(server.cli("price", "show", name, "--json").stdout)
    assert shown == {"input": 1, "output": 2, "cache_read": 0.5, "tiers": [tier]}
    server.cli("price", "reset", name)
    assert "has no price" in server.cli("price", "show", name, status=1).stderr
    [trace_id] = send(server, name, call(name))
    assert ["unpriced_calls", "1"] in map(
        str.split, server.cli("trace", "show", trace_id).stdout.splitlines()
    )
    table = server.cli("metric", "cost", "--aggregate", "sum", "--experiment", name).stdout.splitlines()
    assert [line.split()[-1] for line in table] == ["unpriced_calls", "1"]
    heading, row = server.cli("trace", "list", "--experiment", name).stdout.splitlines()
    assert row[heading.index("unpriced_calls")] == "1"
