"""The command's `--plot`."""

import pytest


@pytest.fixture(autouse=True)
def _baskets(tmp_path):
    (tmp_path / "till.dat").write_text("bread milk\nbread milk\ntea\n")


@pytest.mark.parametrize(
    ("name", "start"), [("a.svg", b"<svg"), ("a.PNG", b"\x89PNG"), ("a.html", b"<!DOCTYPE html>")]
)
def test_it_writes_by_the_ending_beside_the_usual_output(driftmine, tmp_path, name, start):
    outcome = driftmine(f"itemsets till.dat --min-count 2 --min-len 2 --output jsonl --plot {name}")
    assert [row["items"] for row in outcome.rows] == [["bread", "milk"]]
    assert (tmp_path / name).read_bytes().startswith(start)
    assert {path.name for path in tmp_path.iterdir()} == {"till.dat", name}


@pytest.mark.parametrize(
    "line",
    [
        "rules till.dat",
        "compare till.dat --last 1",
        "trend till.dat --pattern tea",
        "occurrences till.dat --pattern tea",
    ],
)
def test_the_title_is_the_heading(driftmine, tmp_path, line):
    heading = driftmine(f"{line} --output table --plot a.svg").out.splitlines()[0]
    assert f">{heading}<" in (tmp_path / "a.svg").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--plot a.jpg", "must end in one of '.html', '.svg', '.png'"),
        ("--plot nowhere/a.svg", "its folder does not exist"),
        ("--plot a.svg --output csv -o a.svg", "--plot and --output-file name one file"),
    ],
)
def test_a_bad_file_is_refused_before_any_reading(driftmine, options, message):
    assert message in driftmine(f"itemsets missing.dat {options}").refusal
