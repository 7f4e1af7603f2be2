"""A Kafka topic. Partitions are assigned by hand and nothing is committed to the broker."""

import re
import secrets
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from driftmine.core.errors import DriftmineError, needs_extra, option, quote, warn
from driftmine.live.source import PATIENCE, Lines, Source
from driftmine.read.text import CHUNK_BYTES

with needs_extra("kafka"):
    from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

TIMEOUT = 8.0  # seconds in which a broker must answer
IDLE_AFTER = 2.0  # seconds without a row, after which a partition that is read to its end is idle

_REFRESH = 30.0  # seconds between looks for new partitions
_BATCH = 10_000  # messages
_ADDRESS = re.compile(r"kafka://([\w.:,\[\]-]+)/([\w.-]+)/?")
_SECRET = re.compile(r"password|passphrase|secret|token|jaas|key\.pem|oauthbearer\.config")
_DOCUMENT = re.compile(rb"\s*[{\[]\s*\n")  # JSON that is spread over several lines
_DEFAULTS = {"client.id": "driftmine", "log_level": 0, "fetch.queue.backoff.ms": 20}


class Topic(Source):
    """Each message is a line, or several. A position holds the next offset of each partition."""

    is_text = False

    def __init__(
        self, address: str, settings: Mapping[str, str], *, follow: bool, latest: bool
    ) -> None:
        if not (parts := _ADDRESS.fullmatch(address)):  # not quoted, as it may hold a password
            raise DriftmineError(
                "A topic is written kafka://host:port/topic. Give a user, a password and other "
                f"settings with {option('kafka')} or {option('kafka_config')}."
            )
        self.name, (self._brokers, self._topic) = address, parts.groups()
        self._follow, self._latest = follow, latest
        self._secrets = [v for name, v in settings.items() if v and _SECRET.search(name.lower())]
        self._trouble = ""  # the client's last complaint
        self._offsets: dict[int, int] = {}
        self._at_end: set[int] = set()
        self._held: set[int] = set()
        self._refreshed = time.monotonic()
        own = {
            "bootstrap.servers": self._brokers,
            "group.id": f"driftmine-{secrets.token_hex(8)}",  # the client needs one, never joined
            "enable.auto.commit": False,
            "enable.auto.offset.store": False,
            "enable.partition.eof": True,
            "auto.offset.reset": "earliest",
            "error_cb": self._note,
        }
        with self._explained(f"Cannot use the settings for {self.name}"):
            self._client = Consumer({**_DEFAULTS, **settings, **own})
        try:
            with self._explained(f"Cannot reach a Kafka broker at {self._brokers}"):
                cluster, self._partitions = self._metadata(TIMEOUT)
        except DriftmineError:
            self.close()
            raise
        self.key = f"kafka://{cluster or self._brokers}/{self._topic}"

    @property
    def position(self) -> dict[str, int]:
        return {str(partition): offset for partition, offset in self._offsets.items()}

    def start(self, position: Any) -> None:
        for partition in self._partitions:
            with self._explained(f"Cannot read {self.name}"):
                where = TopicPartition(self._topic, partition)
                oldest, end = self._client.get_watermark_offsets(where, TIMEOUT)
            offset = end if self._latest and position is None else oldest
            if not oldest <= (offset := (position or {}).get(str(partition), offset)) <= end:
                warn(
                    f"Partition {partition} of {self.name} no longer has offset {offset}, where "
                    f"the store stopped. It is read from its oldest, {oldest}."
                )
                offset = oldest
            self._assign(partition, offset)

    def read(self) -> list[Lines]:
        self._find_new_partitions()
        firsts = dict(self._offsets)
        values: dict[int, list[bytes]] = defaultdict(list)
        deadline, size = time.monotonic() + 2 * PATIENCE, 0
        while size < CHUNK_BYTES and time.monotonic() < deadline:
            with self._explained(f"Cannot read {self.name}"):
                messages = self._client.consume(_BATCH, PATIENCE)
            size += self._sort(messages, values)
            if len(messages) < _BATCH:
                break
        self.behind = len(self._at_end) < len(self._offsets)
        self.ended = not (self._follow or self.behind)
        if self._trouble:
            warn(f"Trouble with {self.name}, which is being retried: {self._trouble}")
            self._trouble = ""
        return [
            Lines(_joined(texts), f"partition {lane} from offset {firsts[lane]}", 1, lane=lane)
            for lane, texts in values.items()
        ]

    def stream_time(self, newest: Mapping[int, int], heard: Mapping[int, float]) -> int | None:
        """That of the slowest partition that is not idle."""
        lately = time.monotonic() - IDLE_AFTER
        active = [
            lane
            for lane in self._offsets
            if lane not in self._at_end or (lane in newest and heard[lane] > lately)
        ]
        if self.ended or not active:
            return super().stream_time(newest, heard)
        return min(map(newest.__getitem__, active)) if newest.keys() >= set(active) else None

    def hold_back(self, lanes: set[int]) -> None:
        if lanes != self._held:
            self._client.pause([TopicPartition(self._topic, lane) for lane in lanes - self._held])
            self._client.resume([TopicPartition(self._topic, lane) for lane in self._held - lanes])
            self._held = lanes

    def close(self) -> None:
        self._client.close()

    def _sort(self, messages: list[Any], values: dict[int, list[bytes]]) -> int:
        """Put each message's value with those of its partition, and return their size."""
        size, offsets, at_end = 0, self._offsets, self._at_end
        for message in messages:
            lane = message.partition()
            if (error := message.error()) is not None:
                self._handle(error, lane)
            elif (offset := message.offset()) >= offsets[lane]:
                offsets[lane] = offset + 1
                at_end.discard(lane)
                values[lane].append(value := message.value() or b"")
                size += len(value)
        return size

    def _handle(self, error: KafkaError, lane: int) -> None:
        if error.code() == KafkaError._PARTITION_EOF:
            self._at_end.add(lane)
        elif error.fatal() or error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            raise DriftmineError(f"Cannot read {self.name}: {self._scrubbed(error)}")
        else:
            self._note(error)

    def _note(self, error: KafkaError) -> None:
        """That all brokers are down says less than why; that we may not use a group, nothing."""
        if error.code() not in (
            KafkaError._ALL_BROKERS_DOWN,
            KafkaError.GROUP_AUTHORIZATION_FAILED,
        ):
            self._trouble = re.sub(r" \(after \d+ms.*", "", self._scrubbed(error))

    def _assign(self, partition: int, offset: int) -> None:
        self._offsets[partition] = offset
        self._client.incremental_assign([TopicPartition(self._topic, partition, offset)])

    def _find_new_partitions(self) -> None:
        if time.monotonic() - self._refreshed > _REFRESH:
            self._refreshed = time.monotonic()
            with suppress(KafkaException):  # the next look may do better
                for partition in self._metadata(1)[1] - self._offsets.keys():
                    self._assign(partition, 0)

    def _metadata(self, timeout: float) -> tuple[str | None, set[int]]:
        """The cluster's id, and the topic's partitions."""
        cluster = self._client.list_topics(self._topic, timeout)
        topic = cluster.topics[self._topic]
        if topic.error is not None:
            raise DriftmineError(f"Cannot read the topic {quote(self._topic)}: {topic.error.str()}")
        return cluster.cluster_id, set(topic.partitions)

    @contextmanager
    def _explained(self, failure: str) -> Iterator[None]:
        try:
            yield
        except (KafkaException, TypeError) as error:
            if hasattr(self, "_client"):
                self._client.poll(0)  # which delivers the cause
            reason = self._trouble or self._scrubbed(error.args[0])
            raise DriftmineError(f"{failure}: {reason}") from None

    def _scrubbed(self, error: KafkaError | str) -> str:
        text = error if isinstance(error, str) else error.str()
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return text


def _joined(values: list[bytes]) -> bytes:
    data = b"\n".join([*values, b""])
    if data.count(b"\n") == len(values):
        return data
    flat = (v.replace(b"\n", b" ") if _DOCUMENT.match(v) else v.rstrip(b"\n") for v in values)
    return b"\n".join([*flat, b""])
