from datetime import date, timedelta

import numpy as np
import pytest

import driftmine as dm


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("snap", "no"),
        ("kind", np.array([1, 2])),
        ("containing", [None]),
        ("containing", [["a"]]),
        ("excluding", {"status": 503}),
        ("min_lift", 10**400),
        ("within", 5),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_value_of_the_wrong_type_is_refused_by_name(name, value):
    with pytest.raises(dm.DriftmineError, match=f"^{name} "):
        dm.Baskets([["a", "b"]]).rules(**{name: value})


def test_a_tolerance_is_a_number():
    with pytest.raises(dm.DriftmineError, match="^tolerance "):
        dm.Events(list("ab")).base(tolerance=[])


def test_durations_can_be_labels():
    data = dm.Baskets([[timedelta(1)], [timedelta(2)]])
    assert data.count([[timedelta(1)]])["count"].to_list() == [1]
    with pytest.warns(dm.DriftmineWarning, match="'x' is not in the data"):
        assert len(data.itemsets(min_count=1, excluding="x")) == 2


def test_given_patterns_come_back_in_the_type_of_the_data():
    assert dm.Baskets([["10", "9"]]).count([[9, 10]])[:, :2].rows() == [(["10", "9"], 1)]
    assert dm.Baskets([[10, 9]]).count([["10", "9"]])[:, :2].rows() == [([9, 10], 1)]
    assert dm.Events([7, 8]).count([]).schema == dm.Events([7, 8]).episodes(width=2).schema
    window = dm.EventWindow(last_events=2)
    window.update([7, 8])
    assert window.count([["7", "8"]])[:, :2].rows() == [([[7], [8]], 1)]
    days = dm.Baskets([[date(2025, 1, 1)]])
    found = days.itemsets(min_count=1)
    assert days.count(found.to_pandas()).equals(found)
