import pytest


@pytest.mark.parametrize("options", ["--min-count 1", "--min-count 1 --from 2025-01-03"])
def test_fids_answers_as_the_exact_method_does(driftmine, till, options):
    exact = driftmine(f"itemsets {till} {options} --output jsonl")
    fids = driftmine(f"itemsets {till} {options} --output jsonl --method fids --batch 1d")
    assert fids.rows == exact.rows != []


def test_fids_reads_standard_input_with_its_settings(driftmine):
    command = "itemsets - --method fids --batch 10 --error 20% --per-level 1 --min-count 20"
    found = driftmine(f"{command} --output jsonl", stdin="p q\n" * 39 + "r\n" + "p\n")
    assert [(row["items"], row["count"]) for row in found.rows] == [
        (["p"], 40),
        (["q"], 39),
        (["p", "q"], 39),
    ]
    assert "from 0 to 40" in driftmine(f"{command} --to 30", stdin="p\n" * 41).refusal


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ("--method fids", "--batch"),
        ("--method fast", "--method"),
        ("--batch 1d", "--method"),
        ("--method fids --batch 1d --per-level 0", "--per-level"),
    ],
)
def test_a_slip_names_the_flag(driftmine, till, options, named):
    assert named in driftmine(f"itemsets {till} {options}").refusal


def test_a_store_is_not_summarised_again(driftmine, till):
    driftmine(f"ingest till.db {till}")
    assert "is a store" in driftmine("itemsets till.db --method fids --batch 1d").refusal
