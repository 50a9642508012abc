import json
import sys

import pandas as pd
import pytest

from gazeserver.cli.main import main


@pytest.fixture(scope="session")
def data(shared):
    return shared / "paper" / "data"


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs the command line; gives its exit status, JSON result (or None) and standard error."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["gazeserver", *map(str, arguments), "--json"])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        return stop.value.code or 0, json.loads(out) if out else None, err

    return run


@pytest.fixture
def few(data):
    """The first participants of one of the authors' tables."""

    def read(name, count=4):
        table = pd.read_csv(data / f"{name}.csv")
        # These hold bare carriage returns, which pandas would write back without quotes.
        table = table.drop(columns=["CipRT", "CipResponse"], errors="ignore")
        people = table.filter(regex="^[Pp]articipant$").iloc[:, 0]
        return table[people.isin(people.unique()[:count])]

    return read
