import pickle

import pytest

from driftmine import DriftmineError
from driftmine.core.errors import needs_extra, option, quote


def test_options_are_spelled_for_the_caller_even_in_another_process():
    error = pickle.loads(pickle.dumps(DriftmineError(f"Lower {option('max_len', 3)}.")))
    assert str(error) == "Lower max_len=3."
    assert error.spelled(lambda name, value: f"--{name} {value}") == "Lower --max_len 3."


def test_a_quoted_value_is_only_text():
    message = DriftmineError(quote(f"\x1b[31m{option('top')}\n"))
    assert str(message).isprintable()
    assert message.spelled(lambda *_: "replaced") == str(message)
    assert len(quote("x" * 10_000)) == 80


def test_a_missing_extra_names_its_install_command():
    with pytest.raises(DriftmineError, match=r"pip install .*\[plot\]"), needs_extra("plot"):
        import no_such_library  # noqa: F401
