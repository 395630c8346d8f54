"""Who served a model call, since one model has different prices at different providers."""

from evalog.formats.traces.content.messages import first_of
from evalog.schemas.traces import Span

_KEYS = (
    *("gen_ai.provider.name", "llm.provider", "ai.model.provider", "mlflow.llm.provider"),
    *("gen_ai.system", "llm.system"),
)


def provider_of(span: Span) -> str:
    """Returns "" if the span does not say. MLflow may send the name as JSON, in quotes."""
    name = first_of(span.attributes, _KEYS)
    return name.strip('"') if type(name) is str else ""
