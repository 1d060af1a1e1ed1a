import pydantic
import pytest
from click.testing import CliRunner

from ledger import Entry, balances, main


@pytest.mark.parametrize("count", range(1, 21))
def test_balances(count):
    assert balances([Entry(account="cash", cents=5)] * count) == {"cash": 5 * count}


def test_an_entry_needs_an_account():
    with pytest.raises(pydantic.ValidationError):
        Entry(account="", cents=1)


def test_command():
    assert CliRunner().invoke(main, ['{"account": "cash", "cents": 3}']).output == "cash=3;\n"
