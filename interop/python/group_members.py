"""GroupMembers.java for librdkafka: the same arguments, commands and output."""

import os
import sys
import threading
import traceback

from confluent_kafka import Consumer, KafkaException

topics = sys.argv[1].split(",")
settings = dict(arg.split("=", 1) for arg in sys.argv[2:])


def run(name, stopping):
    def report(event):
        os.write(1, f"{name} {event}\n".encode())

    def moved(verb):
        return lambda _, partitions: report(verb + "".join(f" {p.topic}:{p.partition}" for p in partitions))

    consumer = Consumer(settings)
    consumer.subscribe(topics, on_assign=moved("gained"), on_revoke=moved("released"))
    while not stopping.is_set():
        record = consumer.poll(0.1)
        if record is None:
            continue
        if record.error():
            raise KafkaException(record.error())
        report(f"read {record.topic()}:{record.partition()} {record.offset()}")
    consumer.close()


def fail(args):
    traceback.print_exception(args.exc_value)
    os._exit(1)


threading.excepthook = fail
members = {}
for line in sys.stdin:
    command, member = line.split()
    if command == "start":
        members[member] = threading.Event()
        threading.Thread(target=run, args=(member, members[member])).start()
    else:
        members[member].set()
for stopping in members.values():
    stopping.set()
