"""Records what a release stores, as `python -P record.py ARCHIVE` with that release installed.

It takes the release's own commands through a small simulated site's life, and keeps their files,
a copy of Redis, the events that a worker sent, and what the commands then printed.
"""

import asyncio
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from base64 import b64encode
from pathlib import Path

from aiokafka import AIOKafkaConsumer
from redis import Redis

from trainer.surveys.simulation import SimulatedSite, SiteLayout, write_json_lines
from wayfix.stack import Stack

# The history says who ran each command, and where.
WAYFIX = [
    *(sys.executable, "-P", "-c"),
    "import socket; socket.gethostname = lambda: 'host'; from wayfix.cli import main; main()",
]
PRINTED = {
    "versions": "versions --json",
    "history": "history --json",
    "labels": "labels list --json",
    "report": "versions --json --report {first}",
    "positions": "locate model scans.jsonl",
    "paper-positions": "locate paper-model scans.jsonl",
}


def wayfix(command):
    return subprocess.run([*WAYFIX, *command.split()], stdout=subprocess.PIPE, check=True).stdout


def write_scans():
    site = SimulatedSite(SiteLayout(floors=2, width_m=16, depth_m=10, access_points_per_floor=5))
    for name, scans in (
        ("survey", site.survey(scans_per_place=3)),
        ("walks", site.walks(devices=12, scans_each=15)),
        ("scans", site.walks(devices=2, scans_each=15)),
    ):
        zoned = (
            one | {"label": one["label"] | {"zone": "Café" if one["label"]["x"] < 8 else "Ward 4"}}
            for one in scans
        )
        write_json_lines(Path(f"{name}.jsonl"), zoned)


async def first_event(topic):
    options = {"bootstrap_servers": os.environ["WAYFIX_KAFKA"], "auto_offset_reset": "earliest"}
    async with AIOKafkaConsumer(topic, **options) as consumer:
        return (await consumer.getone()).value


def write_events():
    with subprocess.Popen([*WAYFIX, "serve"], env=os.environ | {"WAYFIX_SITE_WAIT_S": "0"}) as one:
        for site, topic in ("default", "positions"), ("depot", "dead-letters"):
            wayfix(f"replay scans.jsonl --site {site}")
            Path(f"{topic}.json").write_bytes(asyncio.run(first_event(f"wayfix.{topic}")))
        one.terminate()


def write_redis(redis):
    """As the commands that make it again, which any later Redis takes."""
    readers = {
        b"string": lambda key: [b"SET", key, redis.get(key)],
        b"list": lambda key: [b"RPUSH", key, *redis.lrange(key, 0, -1)],
        b"set": lambda key: [b"SADD", key, *redis.smembers(key)],
        b"hash": lambda key: [
            b"HSET",
            key,
            *(at for one in redis.hgetall(key).items() for at in one),
        ],
    }
    commands = [readers[redis.type(key)](key) for key in sorted(redis.scan_iter())]
    encoded = [[b64encode(word).decode() for word in command] for command in commands]
    Path("redis.json").write_text(json.dumps(encoded))


def record(stack):
    os.environ.update(stack.environment(), WAYFIX_LABELS_DIR="labels", LOGNAME="ops")
    write_scans()
    wayfix("train survey.jsonl --out model")
    wayfix("train survey.jsonl --out paper-model --recipe paper")
    wayfix("report model scans.jsonl --out report")
    first = wayfix("publish model --activate --report report --why first").decode().strip()
    wayfix("publish model --activate --site Zürich")
    wayfix("labels add survey.jsonl walks.jsonl")
    wayfix("labels remove --device cart-00")
    wayfix("retrain --no-kafka")
    wayfix(f"shadow {first} --share 0.5")
    write_events()
    wayfix("export backup")
    write_redis(Redis.from_url(stack.redis.url))
    printed = {name: wayfix(one.format(first=first)).decode() for name, one in PRINTED.items()}
    Path("printed.json").write_text(json.dumps(printed))


def without_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    archive = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder, Stack.running() as servers:
        os.chdir(folder)
        record(servers)
        with tarfile.open(archive, "w:xz", preset=9) as tar:
            tar.add(".", filter=without_owner)
