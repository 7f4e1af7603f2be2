from pathlib import Path

from tests.cli.reference import reference


def test_the_page_is_up_to_date():
    page = Path(__file__).parents[2] / "docs" / "commands.md"
    assert page.read_text(encoding="utf-8") == reference(), (
        "docs/commands.md is stale. Run: python -m tests.cli.reference > docs/commands.md"
    )
