import json
import re
import socket
import time

import pytest

from driftmine.live import watcher
from tests.live.streams import counts, records

kafka = pytest.importorskip("confluent_kafka")
live_kafka = pytest.importorskip("driftmine.live.kafka")

OPTIONS = "--item v --time t --min-count 1 --no-follow --kafka fetch.wait.max.ms=10"


def test_a_skewed_backlog_is_reported_whole_and_in_order(driftmine, topic, monkeypatch):
    monkeypatch.setattr(live_kafka, "_BATCH", 500)
    monkeypatch.setattr(live_kafka, "CHUNK_BYTES", 1)
    monkeypatch.setattr(watcher, "_MOST_AHEAD", 2000)
    topic.send(records((1000 + n / 10, 0, "busy") for n in range(4000)), 0)
    topic.send(records((1000 + n, 0, "quiet") for n in range(400)), 1)
    reports = driftmine(f"watch {topic.address} {OPTIONS} --every 100s").rows
    assert [counts(report) for report in reports] == [{("busy",): 1000, ("quiet",): 100}] * 4


def test_an_idle_partition_stops_holding_time_back(topic, until):
    topic.send([b"x"], 0)
    topic.send([b"y"], 1)
    source = live_kafka.Topic(topic.address, {"fetch.wait.max.ms": "10"}, follow=True, latest=False)
    source.start(None)
    assert source.stream_time({0: 5}, {0: 0}) is None
    until(lambda: not source.read() and not source.behind)
    lately, long_ago = time.monotonic() + 1000, time.monotonic() - 1000
    assert source.stream_time({0: 5, 1: 9}, {0: lately, 1: lately}) == 5
    assert source.stream_time({0: 5, 1: 9}, {0: long_ago, 1: lately}) == 9
    source.close()


def test_the_latest_position_is_stored_and_no_group_is_touched(driftmine, topic, tmp_path):
    (tmp_path / "client.properties").write_text("# ours\ngroup.id=billing\nsasl.password=hunter2\n")
    line = f"watch {topic.address} {OPTIONS} --start-at latest --store s.db"
    line += " --kafka-config client.properties --kafka enable.auto.commit=true"
    topic.send(records([(1, 0, "old")]))
    assert driftmine(line).rows[-1]["total"] == 0
    topic.send([json.dumps({"t": 2, "v": "new"}, indent=2), None])
    assert counts(driftmine(line).rows[-1]) == {("new",): 1}
    other = kafka.Consumer({"bootstrap.servers": topic.server, "group.id": "billing"})
    (committed,) = other.committed([kafka.TopicPartition("rows", 0)], 10)
    other.close()
    assert committed.offset == kafka.OFFSET_INVALID
    assert not any(b"hunter2" in path.read_bytes() for path in tmp_path.glob("s.db*"))


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("kafka://{}/rows --kafka sasl.password=hunter2", "Cannot reach .* Connection refused"),
        ("kafka://me:hunter2@{}/rows", "kafka://host:port/topic"),
        ("kafka://{}/rows?sasl.password=hunter2", "kafka://host:port/topic"),
        ("kafka://{}/rows --kafka hunter2", "name=value"),
        ("kafka://{}/rows --kafka sasl.pasword=hunter2", "sasl.pasword"),
    ],
)
def test_a_refusal_is_clear_and_shows_no_password(driftmine, monkeypatch, arguments, said):
    monkeypatch.setattr(live_kafka, "TIMEOUT", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        outcome = driftmine("watch " + arguments.format(f"127.0.0.1:{deaf.getsockname()[1]}"))
    assert re.search(said, outcome.refusal)
    assert "hunter2" not in outcome.err
