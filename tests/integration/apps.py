"""Small apps on the openai client and LangGraph. This runs in an environment of its own, which has no evalog.

It takes the name of the instrumentation and the model server's URL, and prints the id of each app's traces.
"""

import json
import sys
from contextlib import suppress

import openai
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, RetryPolicy, interrupt
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

LIBRARY, URL = sys.argv[1:]
MODEL = "gpt-4o"
CLIENT = openai.OpenAI(base_url=URL, api_key="none", max_retries=0)
CHAT = ChatOpenAI(model=MODEL, base_url=URL, api_key="none", max_retries=0)


def user(content):
    return {"role": "user", "content": content}


def ask(*messages, **more):
    return CLIENT.chat.completions.create(model=MODEL, messages=list(messages), **more)


def request():
    """A span with no text, as a web server makes one."""
    return trace.get_tracer("app").start_as_current_span("POST /chat")


def chat():
    ask({"role": "system", "content": "Be brief."}, user("Open in Zürich?"))


def stream():
    list(ask(user("Open in Zürich?"), stream=True, stream_options={"include_usage": True}))


def responses():
    CLIENT.responses.create(model=MODEL, instructions="Be brief.", input="Open in Zürich?")


def image():
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw0KGgo="}}
    ask(user([{"type": "text", "text": "What is this?"}, picture]))


def tools():
    with request():
        asked = ask(question := user("Where is order 7?")).choices[0].message
        result = {"role": "tool", "tool_call_id": asked.tool_calls[0].id, "content": "shipped"}
        ask(question, asked, result)


def long_conversation():
    ask(*({"role": ("user", "assistant")[n % 2], "content": f"turn {n}"} for n in range(151)))


def retried_call():
    with request():
        with suppress(openai.RateLimitError):
            ask(user("Busy once, by the client?"))
        ask(user("Busy once, by the client?"))


def failed_call():
    with request(), suppress(openai.RateLimitError):
        ask(user("Busy always?"))


@tool
def find_order(number: int) -> str:
    """Says where an order is."""
    return "shipped"


@tool
def refund(number: int) -> str:
    """Refunds an order, once a person has approved."""
    return "refunded" if interrupt("Approve?") else "refused"


def agent(thread, attempts=1):
    def answer(state):
        return {"messages": [CHAT.invoke([("system", "Be brief."), *state["messages"]])]}

    retry = RetryPolicy(max_attempts=attempts, initial_interval=0.01, jitter=False, retry_on=Exception)
    graph = StateGraph(MessagesState).add_node(answer, retry_policy=retry)
    graph.add_node("tools", ToolNode([find_order, refund])).add_conditional_edges("answer", tools_condition)
    graph = graph.add_edge(START, "answer").add_edge("tools", "answer").compile(checkpointer=InMemorySaver())
    config = {"configurable": {"thread_id": thread}, "metadata": {"release": "1.4"}}
    return lambda said: graph.invoke({"messages": [user(said)]} if type(said) is str else said, config)


def two_turns():
    say = agent("two-turns")
    say("Where is order 7?")
    say("And can I return it?")


def approval():
    say = agent("approval")
    say("Refund order 7.")
    say(Command(resume=True))


def retried_node():
    agent("retried", attempts=2)("Busy once, by the graph?")


def failed_node():
    with suppress(openai.RateLimitError):
        agent("failed", attempts=2)("Busy always?")


def instrumentors():
    if LIBRARY == "openinference":
        from openinference.instrumentation.langchain import LangChainInstrumentor
        from openinference.instrumentation.openai import OpenAIInstrumentor

        return OpenAIInstrumentor(), LangChainInstrumentor()
    from opentelemetry.instrumentation.langchain import LangchainInstrumentor
    from opentelemetry.instrumentation.openai import OpenAIInstrumentor

    # With its default for uploads, OpenLLMetry records nothing of a prompt that has an image in it.
    return OpenAIInstrumentor(upload_base64_image=None), LangchainInstrumentor()


def main():
    provider, ended, trace_ids = TracerProvider(), InMemorySpanExporter(), {}
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    provider.add_span_processor(SimpleSpanProcessor(ended))
    trace.set_tracer_provider(provider)
    on_openai = (chat, stream, responses, image, tools, long_conversation, retried_call, failed_call)
    on_langgraph = (two_turns, approval, retried_node, failed_node)
    for instrumentor, apps in zip(instrumentors(), (on_openai, on_langgraph), strict=True):
        instrumentor.instrument(tracer_provider=provider)
        for app in apps:
            app()
            ids = [f"{span.context.trace_id:032x}" for span in ended.get_finished_spans()]
            trace_ids[app.__name__] = list(dict.fromkeys(ids))
            ended.clear()
        instrumentor.uninstrument()
    provider.shutdown()
    print(json.dumps(trace_ids))


main()
