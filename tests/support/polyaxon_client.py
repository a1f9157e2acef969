"""Call a Polyaxon server from the test process."""

import json
import re
from contextlib import contextmanager

import pytest

from tests.support.suites import invoke_cli


def request_json(request, *arguments, **options):
    """Return the raw response, because the SDK's models reject a run that no agent manages."""
    return json.loads(request(*arguments, _preload_content=False, **options).data)


@contextmanager
def use_polyaxon_host(host):
    """Polyaxon's client reads its settings once, when it is imported."""
    from polyaxon import settings

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(settings, "CLIENT_CONFIG", type(settings.CLIENT_CONFIG)(host=host))
        yield


def invoke_cli_with_host(host, *arguments, env=None):
    """Run the command in this process, which avoids importing Polyaxon again."""
    with use_polyaxon_host(host):
        return invoke_cli(*arguments, env=env)


def find_output_field(output, title):
    return re.search(rf"^{title}: (\S+)$", output, re.MULTILINE)[1]
