"""Fixtures that the tests of several packages share."""

import io
import json
import shlex
import sys
from dataclasses import dataclass

import pytest

from driftmine.cli.app import run


@dataclass(frozen=True)
class Outcome:
    """How a command ended, and what it wrote."""

    status: int
    out: str
    err: str

    @property
    def rows(self):
        """The output of a successful command with `--output jsonl`, read as strict JSON."""
        assert self.status == 0, self.err
        return [json.loads(line, parse_constant=pytest.fail) for line in self.out.splitlines()]

    @property
    def refusal(self):
        """The one message of a command that was refused."""
        assert (self.status, self.out, self.err.count("\n")) == (2, "", 1), self.err
        return self.err


@pytest.fixture
def driftmine(tmp_path, monkeypatch, capsys):
    """Run a command line in this process, in `tmp_path`: `driftmine("info shop.db").out`.

    Further arguments are passed as they are.
    """
    monkeypatch.chdir(tmp_path)

    def command(line, *arguments, stdin=""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        capsys.readouterr()
        status = run([*shlex.split(line), *map(str, arguments)])
        out, err = capsys.readouterr()
        messages = [line for line in err.splitlines(True) if "compiling for this" not in line]
        return Outcome(status, out, "".join(messages))

    return command
