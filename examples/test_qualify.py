"""Gate a change in a pytest suite. Copy this file beside the suite.yaml that `toolqual init` wrote.

    BASE_URL=http://127.0.0.1:8000/v1 MODEL=NAME pytest test_qualify.py

With a result directory named `baseline` beside it, the candidate must be no worse than that. Without one, it must meet
the suite's floors.
"""

import os
from pathlib import Path

import toolqual

SUITE_DIRECTORY = Path(__file__).parent
BASELINE = SUITE_DIRECTORY / "baseline"


def test_function_calling_qualifies(tmp_path):
    settings = toolqual.RunSettings(base_url=os.environ["BASE_URL"], model=os.environ["MODEL"])
    against = BASELINE if BASELINE.exists() else None

    # Use a new directory each time, because a finished run is resumed without calling the model.
    candidate = toolqual.run(SUITE_DIRECTORY / "suite.yaml", settings, out=tmp_path / "run", against=against)
    runs = [against, candidate] if against else [candidate]
    comparison = toolqual.compare(*runs, out=tmp_path / "verdict", show=True)

    assert comparison.verdict == "qualified", comparison.reason
