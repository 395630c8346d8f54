"""Prometheus counters of what this process writes to the log and reads from it."""

from prometheus_client import Counter, disable_created_metrics

disable_created_metrics()  # type: ignore[no-untyped-call]

APPENDED_MESSAGES = Counter("evalog_appended_messages", "Messages appended to the log.", ["topic"])
APPENDED_BYTES = Counter("evalog_appended_bytes", "Bytes appended, before compression.", ["topic"])
PROCESSED_MESSAGES = Counter("evalog_processed_messages", "Messages turned into rows.", ["topic"])
# On Kafka, a running processor gets each message in one of these two ways.
DELIVERED_MESSAGES = Counter(
    "evalog_delivered_messages", "Messages processed as Faust delivered them.", ["topic"]
)
FETCHED_MESSAGES = Counter(
    "evalog_fetched_messages", "Messages fetched from Kafka because Faust had not delivered them.", ["topic"]
)
