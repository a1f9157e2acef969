"""Result directories to compare, each created once per test session."""

import copy
import itertools

import pytest

from tests.support.endpoint import ScriptedEndpoint, build_call, reply_with_calls, reply_with_error
from tests.support.suites import TOOLS, build_weather_case, get_user_message, respond_correctly, write_manifest
from toolqual.comparison.comparison import build_comparison
from toolqual.manifest.loader import load_suite
from toolqual.runner.runner import evaluate_suite
from toolqual.runner.settings import RunSettings
from toolqual.scoring.trial_result import Prices

CITIES = [f"city{number}" for number in range(40)]
HOSTILE_TEXT = (
    "</script><img src=http://127.0.0.1:9/x> `` ` | \\| @octocat #1 www.example.com ![a](b)\n```\n# **c** \x1b[2J\u202e"
)
LEAKED_CALL = '<tool_call>{"name": "weather", "arguments": {"city": "Oslo"}}</tool_call>'


def create_model(first_replies=None, final_replies=None):
    """Return a handler that passes every weather case, except for the given replies by city."""

    def respond(body):
        replies = final_replies if body["messages"][-1]["role"] == "tool" else first_replies
        return (replies or {}).get(get_user_message(body)) or respond_correctly(body)

    return respond


def create_refusing_model(cities):
    return create_model(dict.fromkeys(cities, "No idea."))


def compare_runs(*runs, margin=None):
    return build_comparison([(str(run.folder), run) for run in runs], margin)


@pytest.fixture(scope="session")
def make_run(tmp_path_factory):
    server, counter, root = ScriptedEndpoint(), itertools.count(), tmp_path_factory.mktemp("compared")

    def create_run(cases, handler=respond_correctly, manifest=None, name=None, baseline=None, **settings):
        name, server.handler = name or f"run{next(counter)}", handler
        cases = [build_weather_case(case) if isinstance(case, str) else case for case in cases]
        suite = load_suite(write_manifest(root / f"{name}.json", cases, **(manifest or {})))
        settings = RunSettings(**{"base_url": server.url, "model": "scripted", "retries": 0, **settings})
        return evaluate_suite(suite, settings, root / name, baseline=baseline).run

    yield create_run
    server.close()


@pytest.fixture(scope="session")
def city_runs(make_run):
    """`old` fails one city. `noisy` fails another, `worse` breaks twelve in different ways, `refusing` all."""
    cases = [build_weather_case(city, tags=["north" if index < 4 else "south"]) for index, city in enumerate(CITIES)]
    manifest = {"prompt": "Be kind.\nBe brief.", "gate": {"margin": 0.2, "floors": {"task_success": 0.6}}}
    tools = copy.deepcopy(TOOLS)
    tools[0]["description"] = "Get the climate in a city."
    tools[0]["parameters"]["properties"]["city"]["minLength"] = 2
    regressed_model = create_model(
        {
            "city1": reply_with_calls(build_call("clock")),
            "city2": reply_with_calls(build_call("weather", {"city": "Paris"})),
            "city4": reply_with_calls(build_call("weather", {"city": "city4", "unit": "C"})),
            "city5": LEAKED_CALL,
            **dict.fromkeys(CITIES[6:13], "No idea."),
            "city13": reply_with_error(500, "out of memory"),
        },
        {"city3": "It is mild.", "city4": "It is mild."},
    )
    edited_manifest = manifest | {"prompt": "Be kind.\nBe thorough.", "tools": tools}
    prices = Prices(1.0, 2.0)
    return {
        "old": make_run(cases, create_refusing_model(["city0"]), manifest, "old", prices=prices),
        "noisy": make_run(cases, create_refusing_model(["city1"]), manifest, "noisy", prices=prices, concurrency=2),
        "worse": make_run(cases, regressed_model, edited_manifest, "worse", prices=prices, model="other"),
        "refusing": make_run(cases, create_refusing_model(CITIES), manifest, "refusing", prices=prices),
    }


@pytest.fixture(scope="session")
def hostile_runs(make_run):
    """HOSTILE_TEXT is in every user or model string. The case is critical, so the verdict's reason quotes its id."""
    case = build_weather_case("Oslo", id=HOSTILE_TEXT, tags=[HOSTILE_TEXT], critical=True)
    tools = [TOOLS[0] | {"description": HOSTILE_TEXT}]
    manifest = {"name": HOSTILE_TEXT, "prompt": HOSTILE_TEXT, "tools": tools}
    handler = create_model(
        {"Oslo": reply_with_calls(build_call("weather", {"city": HOSTILE_TEXT}))}, {"Oslo": HOSTILE_TEXT}
    )
    return make_run([case]), make_run([case], handler, manifest, model=HOSTILE_TEXT)
