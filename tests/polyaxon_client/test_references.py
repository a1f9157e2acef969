import pytest

from toolqual.errors import InputError
from toolqual.platform.artifacts.results import open_run
from toolqual.polyaxon_client.references import RunReference

UUID = "0123456789abcdef0123456789abcdef"


@pytest.mark.parametrize(
    ("text", "project"),
    [
        (UUID, "fallback"),
        ("01234567-89AB-CDEF-0123-456789ABCDEF", "fallback"),
        (f"team/other/{UUID}", "team/other"),
        (f"https://plx.example/prefix/ui/team/other/runs/{UUID}/logs?a=b", "team/other"),
    ],
)
def test_parse_accepts_each_reference_format(text, project):
    assert RunReference.parse(text, "fallback") == RunReference(project, UUID)


def test_open_run_rejects_bare_uuid_without_project():
    with pytest.raises(InputError, match="Give `project`") as error:
        open_run(UUID)
    assert list(error.value.parameters) == ["project"]


def test_open_run_rejects_url_without_run():
    with pytest.raises(InputError, match="is not the URL of one Polyaxon run"):
        open_run("http://127.0.0.1:9/ui/default/toolqual/runs")
