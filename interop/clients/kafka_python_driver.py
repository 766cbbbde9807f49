from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, __version__
from kafka.admin import NewTopic

import contract


def create(bootstrap, *topics):
    KafkaAdminClient(bootstrap_servers=bootstrap).create_topics([NewTopic(topic, 3, 1) for topic in topics])


def list_topics(bootstrap):
    print(*KafkaAdminClient(bootstrap_servers=bootstrap).list_topics(), sep="\n")


def produce(bootstrap):
    producer = KafkaProducer(bootstrap_servers=bootstrap, compression_type="gzip", acks="all")
    for sent in [producer.send(t, key=k, value=v, partition=p) for t, p, k, v in contract.records()]:
        sent.get()
    producer.close()


def consume(bootstrap, group, *topics):
    consumer = KafkaConsumer(
        *topics, bootstrap_servers=bootstrap, group_id=group, auto_offset_reset="earliest", auto_commit_interval_ms=200
    )
    running = contract.watch_input()
    while running():
        for batch in consumer.poll(timeout_ms=100).values():
            for r in batch:
                contract.show(r.topic, r.partition, r.offset, r.key, r.value)
    consumer.close()


contract.run(version=lambda: print(__version__), create=create, list=list_topics, produce=produce, consume=consume)
