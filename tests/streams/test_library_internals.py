"""The private names of libraries that evalog relies on. pyproject.toml bounds their versions for this reason.

An override of a method that no longer exists would be ignored in silence, so these tests fail instead.
"""

import inspect

from faust.transport.consumer import ThreadDelegateConsumer
from faust.transport.drivers.aiokafka import AIOKafkaConsumerThread, Consumer
from kafka import KafkaProducer


def test_faust_still_commits_through_the_method_that_we_override():
    assert list(inspect.signature(AIOKafkaConsumerThread._commit).parameters) == ["self", "offsets"]
    assert "self._commit" in inspect.getsource(AIOKafkaConsumerThread.commit)


def test_faust_still_makes_its_thread_through_the_method_that_we_override():
    assert list(inspect.signature(Consumer._new_consumer_thread).parameters) == ["self"]
    assert "self._new_consumer_thread()" in inspect.getsource(ThreadDelegateConsumer.__init__)


def test_a_kafka_producer_still_tells_whether_it_has_failed(kafka):
    producer = KafkaProducer(bootstrap_servers=kafka, enable_idempotence=True)
    try:
        assert producer._transaction_manager.has_error() is False
    finally:
        producer.close()
