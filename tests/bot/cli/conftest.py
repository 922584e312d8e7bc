import asyncio
import os
import sys

import pytest
from click.testing import CliRunner

from tests import scripted


@pytest.fixture
def quoth(settings, tmp_path, monkeypatch):
    """Runs a command beside the running chat."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "engine.local", scripted)
    clean = {name: None for name in os.environ if name.startswith("QUOTH_")} | {"QUOTH_HOME": str(settings.home)}
    clean["QUOTH_DATABASE_URL"] = settings.database_url

    def quoth(command, *arguments, typed=None, **variables):
        return asyncio.to_thread(CliRunner().invoke, command, arguments, input=typed, env=clean | variables)

    return quoth
