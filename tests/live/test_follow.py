import os

import pytest

from driftmine import DriftmineWarning
from driftmine.live import follow
from driftmine.live.follow import FollowedFile


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.setattr(follow, "PATIENCE", 0)
    (tmp_path / "app.log").write_text("a\nb\n")
    return tmp_path / "app.log"


@pytest.fixture
def opened(log):
    sources = []

    def source(position=None):
        sources.append(FollowedFile(log, follow=True, latest=False, resume=True))
        sources[-1].start(position)
        return sources[-1]

    yield source
    for each in sources:
        each.close()


def drained(source):
    return b"".join(lines.data for _ in range(12) for lines in source.read()).decode()


def append(path, text, age=0):
    with path.open("a") as file:
        file.write(text)
    os.utime(path, (path.stat().st_mtime - age,) * 2)


def test_a_half_written_line_waits_for_its_end(log, opened):
    append(log, "c")
    source = opened()
    assert drained(source) == "a\nb\n"
    append(log, "d\n")
    assert drained(opened(source.position)) == drained(source) == "cd\n"


def test_a_rotated_file_is_read_until_its_writer_moves_on(log, opened):
    source = opened()
    old = log.rename(log.with_name("old"))
    assert drained(source) == "a\nb\n"
    log.touch()
    assert drained(source) == ""
    append(old, "c\n")
    append(log, "d\n")
    assert drained(source) == "c\nd\n"


def test_rotations_during_a_pause_lose_nothing(log, opened):
    source = opened()
    drained(source)
    append(log.with_name("app.log.3"), "ancient\n", age=90)
    append(log.rename(log.with_name("app.log.2")), "c\n", age=60)
    append(log.with_name("app.log.1"), "d\n", age=30)
    append(log.with_name("app.log.out"), "no log\n")
    append(log, "a\nb\ne\n")
    assert drained(opened(source.position)) == drained(source) == "c\nd\na\nb\ne\n"


def test_a_file_that_is_copied_and_truncated_is_finished_from_the_copy(log, opened):
    source = opened()
    drained(source)
    log.with_name("app.log.1").write_text("a\nb\nc\n")
    log.write_text("d\n")
    assert drained(source) == "c\nd\n"


@pytest.mark.parametrize("text", ["x\n", "x\ny\nz\n"])
def test_a_truncated_file_is_read_from_its_start_even_if_it_has_grown_since(log, opened, text):
    source = opened()
    drained(source)
    log.write_text(text)
    with pytest.warns(DriftmineWarning, match="truncated"):
        assert drained(source) == text


def test_a_line_longer_than_a_chunk_keeps_the_position_right(log, opened, monkeypatch):
    monkeypatch.setattr(follow, "CHUNK_BYTES", 5000)
    append(log, "x" * 30_000 + "\nc\n")
    source = opened()
    assert [line[:2] for line in drained(source).split()] == ["a", "b", "xx", "c"]
    append(log, "d\n")
    assert drained(opened(source.position)) == "d\n"
