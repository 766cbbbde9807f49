"""The librdkafka equivalent of java/TransactionRunner.java, with the same arguments, input and output."""

import contextlib
import sys

from confluent_kafka import KafkaException, Producer

TIMEOUT_SECONDS = 60


def write_and_commit(producer, value, targets):
    producer.begin_transaction()
    for target in targets:
        topic, partition = target.split(":")
        with contextlib.suppress(KafkaException):
            producer.produce(topic, value, partition=int(partition))
            producer.flush(TIMEOUT_SECONDS)
    producer.commit_transaction(TIMEOUT_SECONDS)


def main():
    settings = dict(argument.split("=", 1) for argument in sys.argv[1:])
    producer = None
    for line in sys.stdin:
        value, *targets = line.split()
        if producer is None:
            producer = Producer(settings)
            producer.init_transactions(TIMEOUT_SECONDS)
        try:
            write_and_commit(producer, value, targets)
            print("committed", flush=True)
        except KafkaException as error:
            try:
                producer.abort_transaction(TIMEOUT_SECONDS)
                print("aborted", error, flush=True)
            except KafkaException:
                producer = None
                print("fatal", error, flush=True)


main()
