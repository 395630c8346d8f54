"""Reading the /metrics of a server or a worker."""

from typing import NamedTuple

from prometheus_client.parser import text_string_to_metric_families

from tests.support.processes import http


class Carried(NamedTuple):
    delivered: float
    fetched: float


def scraped(url):
    """Each sample by its name and its labels' values."""
    reply = http.request("GET", f"{url}/metrics")
    assert (reply.status, reply.headers["Content-Type"]) == (200, "text/plain; version=0.0.4; charset=utf-8")
    return {
        (sample.name.removeprefix("evalog_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(reply.data.decode())
        for sample in family.samples
    }


def carried(url, topic):
    """How many of the topic's messages Faust has delivered to the process, and how many it has fetched itself."""
    samples = scraped(url)
    return Carried(
        delivered=samples["delivered_messages_total", topic], fetched=samples["fetched_messages_total", topic]
    )
