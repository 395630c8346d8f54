"""A small support bot that needs no model. It is traced with the OpenTelemetry SDK, as any app would be."""

import random
import re
import time

from opentelemetry import trace

MODELS = ("sample-small", "sample-large")
ARTICLES = {
    "refunds": ("refund money", "Refunds reach your card within 5 working days."),
    "returns": ("return exchange", "You can return any item within 30 days."),
    "shipping": ("shipping delivery", "Standard delivery takes 2 to 4 working days."),
    "tracking": ("track tracking", "Your tracking link is in the dispatch e-mail."),
    "password": ("password login", "Choose 'Forgot password' on the sign-in page."),
    "invoices": ("invoice invoices", "Invoices are under Account, then Orders."),
}
# Only the second release of the bot understands these words.
SYNONYMS = {
    "parcel": "track",
    "receipt": "invoice",
    "locked": "login",
    "arrive": "delivery",
    "swap": "exchange",
}
NO_ANSWER = "Sorry, I could not find anything about that."

_tracer = trace.get_tracer("support-bot")


def _retrieve(question: str, synonyms: dict[str, str]) -> list[str]:
    with _tracer.start_as_current_span("retrieve") as span:
        words = {synonyms.get(word, word) for word in re.findall(r"[a-z]+", question.lower())}
        found = [name for name, (keywords, _) in ARTICLES.items() if words & set(keywords.split())]
        span.set_attributes({"openinference.span.kind": "RETRIEVER", "input.value": question})
        for number, name in enumerate(found):
            document = f"retrieval.documents.{number}.document"
            span.set_attributes({f"{document}.id": f"help/{name}", f"{document}.content": ARTICLES[name][1]})
        time.sleep(random.uniform(0.002, 0.01))
        return [ARTICLES[name][1] for name in found]


def _generate(question: str, articles: list[str], fails: bool) -> str:
    """Stands in for a model: it takes a moment, and repeats the first article."""
    with _tracer.start_as_current_span("generate") as span:
        model, reply = random.choice(MODELS), articles[0] if articles else NO_ANSWER
        time.sleep(random.uniform(0.01, 0.04) * (1 + MODELS.index(model)))
        span.set_attributes({"openinference.span.kind": "LLM", "llm.model_name": model})
        if fails:
            raise TimeoutError("the sample model fails now and then, on purpose")
        span.set_attributes(
            {
                "llm.input_messages.0.message.role": "user",
                "llm.input_messages.0.message.content": question,
                "llm.output_messages.0.message.role": "assistant",
                "llm.output_messages.0.message.content": reply,
                "llm.token_count.prompt": len(" ".join([question, *articles]).split()),
                "llm.token_count.completion": len(reply.split()),
            }
        )
        return reply


def answer(
    question: str, release: int = 1, *, customer: str | None = None, fails: bool = False
) -> tuple[str, str]:
    """Answers a question. Returns the reply and the id of its trace."""
    with _tracer.start_as_current_span("answer") as span:
        span.set_attributes({"openinference.span.kind": "CHAIN", "input.value": question})
        if customer:
            span.set_attribute("user.id", customer)
        reply = _generate(question, _retrieve(question, SYNONYMS if release > 1 else {}), fails)
        span.set_attribute("output.value", reply)
        return reply, trace.format_trace_id(span.get_span_context().trace_id)
