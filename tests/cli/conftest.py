import pytest

TILL = """\
invoice,day,product
1,2025-01-01,bread
1,2025-01-01,milk
2,2025-01-02,bread
2,2025-01-02,milk
3,2025-01-02,bread
3,2025-01-02,tea
4,2025-01-03,tea
"""
ALARMS = """\
time,host,alarm
10,a,fan
11,b,heat
12,a,heat
30,b,fan
31,b,heat
50,a,fan
"""


@pytest.fixture
def till(tmp_path):
    """The arguments that read four baskets."""
    (tmp_path / "till.csv").write_text(TILL)
    return "till.csv --basket invoice --item product --time day"


@pytest.fixture
def alarms(tmp_path):
    """The arguments that read six events of two hosts."""
    (tmp_path / "alarms.csv").write_text(ALARMS)
    return "alarms.csv --event alarm --time time --by host"
