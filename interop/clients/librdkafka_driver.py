import os

from confluent_kafka import Consumer, KafkaException, Producer, libversion
from confluent_kafka.admin import AdminClient, NewTopic

import contract


def create(bootstrap, *topics):
    admin = AdminClient({"bootstrap.servers": bootstrap})
    for created in admin.create_topics([NewTopic(topic, 3, 1) for topic in topics]).values():
        created.result()


def list_topics(bootstrap):
    print(*AdminClient({"bootstrap.servers": bootstrap}).list_topics().topics, sep="\n")


def check(error, _message=None):
    if error:
        raise KafkaException(error)


def produce(bootstrap):
    producer = Producer({"bootstrap.servers": bootstrap, "compression.type": "gzip", "enable.idempotence": True})
    for topic, partition, key, value in contract.records():
        producer.produce(topic, value, key, partition, on_delivery=check)
    producer.flush()


def consume(bootstrap, group, *topics):
    consumer = Consumer({
        "bootstrap.servers": bootstrap,
        "group.id": group,
        "group.protocol": os.environ["GROUP_PROTOCOL"],
        "auto.offset.reset": "earliest",
        "auto.commit.interval.ms": 200,
    })
    consumer.subscribe(list(topics))
    running = contract.watch_input()
    while running():
        for r in consumer.consume(100, 0.1):
            check(r.error())
            contract.show(r.topic(), r.partition(), r.offset(), r.key(), r.value())
    consumer.close()


contract.run(version=lambda: print(libversion()[0]), create=create, list=list_topics, produce=produce, consume=consume)
