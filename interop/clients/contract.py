"""What the Python drivers share. See README.md."""

import asyncio
import sys
import threading


def records():
    """Returns the input as (topic, partition, key, value)."""
    return [(t, int(p), k.encode(), v.encode()) for t, p, k, v in map(str.split, sys.stdin)]


def show(topic, partition, offset, key, value):
    print(topic, partition, offset, key.decode(), value.decode(), flush=True)


def watch_input():
    """Returns a function that tells whether the input is still open."""
    reader = threading.Thread(target=sys.stdin.read, daemon=True)
    reader.start()
    return reader.is_alive


def run(**commands):
    result = commands[sys.argv[1]](*sys.argv[2:])
    if asyncio.iscoroutine(result):
        asyncio.run(result)
