import asyncio
import contextlib

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, __version__
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import for_code

import contract


@contextlib.asynccontextmanager
async def open_admin(bootstrap):
    admin = AIOKafkaAdminClient(bootstrap_servers=bootstrap)
    await admin.start()
    yield admin
    await admin.close()


async def create(bootstrap, *topics):
    async with open_admin(bootstrap) as admin:
        response = await admin.create_topics([NewTopic(topic, 3, 1) for topic in topics])
    for topic, code, *_ in response.topic_errors:
        if code:
            raise for_code(code)(topic)


async def list_topics(bootstrap):
    async with open_admin(bootstrap) as admin:
        print(*await admin.list_topics(), sep="\n")


async def produce(bootstrap):
    async with AIOKafkaProducer(bootstrap_servers=bootstrap, compression_type="gzip", enable_idempotence=True) as producer:
        await asyncio.gather(*[await producer.send(t, v, k, p) for t, p, k, v in contract.records()])


async def consume(bootstrap, group, *topics):
    running = contract.watch_input()
    async with AIOKafkaConsumer(
        *topics, bootstrap_servers=bootstrap, group_id=group, auto_offset_reset="earliest", auto_commit_interval_ms=200
    ) as consumer:
        while running():
            for batch in (await consumer.getmany(timeout_ms=100)).values():
                for r in batch:
                    contract.show(r.topic, r.partition, r.offset, r.key, r.value)


contract.run(version=lambda: print(__version__), create=create, list=list_topics, produce=produce, consume=consume)
