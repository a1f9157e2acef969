import importlib
import sys

import pytest

from toolqual.tools.python.loader import FunctionLoader

RATE_SOURCE = "import rates\n\ndef rate():\n    return rates.RATE\n"


@pytest.fixture
def write_files(tmp_path):
    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)

    return write


@pytest.mark.parametrize("reference", ["shop.py:rate", "shop:rate"])
def test_later_suite_imports_modules_from_its_own_directory(tmp_path, write_files, reference):
    write_files(
        {"old/shop.py": RATE_SOURCE, "old/rates.py": "RATE = 1", "new/shop.py": RATE_SOURCE, "new/rates.py": "RATE = 2"}
    )
    loaded = [FunctionLoader().load_function(reference, tmp_path / directory) for directory in ("old", "new", "old")]
    assert [function() for function, _ in loaded] == [1, 2, 1]
    assert loaded[0][1] == loaded[2][1] != loaded[1][1]


def test_lazy_import_resolves_in_later_suites_directory(tmp_path, write_files):
    lazy_source = "def rate():\n    from prices import rates\n    return rates.RATE\n"
    for directory, rate in (("old", 1), ("new", 2), ("old", 1)):
        write_files({f"{directory}/shop.py": lazy_source, f"{directory}/prices/rates.py": f"RATE = {rate}"})
        assert FunctionLoader().load_function("shop.py:rate", tmp_path / directory)[0]() == rate


@pytest.mark.parametrize("reference", ["shop.py:rate", "shop:rate", "json.py:rate"])
def test_edited_module_is_reimported(tmp_path, write_files, reference):
    library = sys.modules["json"]
    write_files({"shop.py": RATE_SOURCE, "json.py": RATE_SOURCE})
    for rate in (1, 2):
        write_files({"rates.py": f"RATE = {rate}"})
        assert FunctionLoader().load_function(reference, tmp_path)[0]() == rate
    assert sys.modules["json"] is library


def test_preimported_file_is_reloaded_after_edit(tmp_path, write_files, monkeypatch):
    write_files({"preimported.py": "def rate():\n    return 1\n"})
    monkeypatch.syspath_prepend(tmp_path)
    importlib.import_module("preimported")
    write_files({"preimported.py": "def rate():\n    return 2\n"})
    assert [FunctionLoader().load_function("preimported.py:rate", tmp_path)[0]() for _ in range(2)] == [2, 2]


@pytest.mark.parametrize("order", [1, -1])
def test_functions_of_one_suite_share_modules(tmp_path, write_files, order):
    write_files(
        {
            "cart.py": "ITEMS = []\n\ndef add():\n    ITEMS.append(1)\n",
            "till.py": "from cart import ITEMS\n\ndef total():\n    return len(ITEMS)\n",
        }
    )
    loader = FunctionLoader()
    add, total = [loader.load_function(name, tmp_path)[0] for name in ["cart.py:add", "till.py:total"][::order]][
        ::order
    ]
    add()
    assert total() == 1


def test_duplicate_module_name_raises_but_duplicate_backend_file_name_loads(tmp_path, write_files):
    write_files(
        {"a/shop.py": RATE_SOURCE, "a/rates.py": "RATE = 1", "b/shop.py": RATE_SOURCE, "b/rates.py": "RATE = 2"}
    )
    write_files({"c/shop.py": "def rate():\n    return 3\n"})
    loader = FunctionLoader()
    assert [loader.load_function(f"{directory}/shop.py:rate", tmp_path)[0]() for directory in "ac"] == [1, 3]
    with pytest.raises(ValueError, match="both have a module rates"):
        loader.load_function("b/shop.py:rate", tmp_path)


def test_later_directory_shadowing_lazy_import_raises(tmp_path, write_files):
    write_files({"a/x.py": "def rate():\n    import late_rates\n", "a/late_rates.py": "", "b/late_rates.py": ""})
    write_files({"b/y.py": "def rate(): ..."})
    loader = FunctionLoader()
    loader.load_function("a/x.py:rate", tmp_path)
    with pytest.raises(ValueError, match="both have a module late_rates"):
        loader.load_function("b/y.py:rate", tmp_path)


def test_sys_path_module_shadowing_suite_module_raises(tmp_path, write_files, monkeypatch):
    write_files({"old/rates.py": "RATE = 1", "new/shop.py": RATE_SOURCE, "new/rates.py": "RATE = 2"})
    monkeypatch.syspath_prepend(tmp_path / "old")
    with pytest.raises(ValueError, match="both have a module rates"):
        FunctionLoader().load_function("shop.py:rate", tmp_path / "new")


def test_installed_library_takes_precedence_over_file_of_same_name(tmp_path, write_files):
    write_files({"shop.py": "import json, math, yaml\ndef rate(): return yaml.safe_load(json.dumps(math.floor(1.5)))"})
    write_files(dict.fromkeys(["json.py", "math.py", "yaml.py"], ""))
    assert FunctionLoader().load_function("shop.py:rate", tmp_path)[0]() == 1


def test_preimported_module_keeps_state_when_other_modules_change(tmp_path, write_files, monkeypatch):
    backend = "import own_settings\n\ndef database():\n    return own_settings.DATABASE\n"
    write_files({"own_settings.py": "DATABASE = 'live'", "old/shop.py": backend, "new/shop.py": backend})
    monkeypatch.syspath_prepend(tmp_path)
    importlib.import_module("own_settings").DATABASE = "test"
    for directory in ("old", "new", "new"):
        assert FunctionLoader().load_function(f"{directory}/shop.py:database", tmp_path)[0]() == "test"
        write_files({f"{directory}/shop.py": f"{backend}\nEDITED = True"})


def test_backend_file_may_share_name_with_its_package(tmp_path, write_files):
    write_files({"sky/__init__.py": "", "sky/data.py": "RATE = 4", "sky/sky.py": "def rate(): return 1"})
    write_files({"sky/alerts.py": "from sky import data\ndef rate(): return data.RATE"})
    loader = FunctionLoader()
    assert [loader.load_function(f"sky/{name}.py:rate", tmp_path)[0]() for name in ("sky", "alerts")] == [1, 4]


def test_edit_reloads_second_function_of_package(tmp_path, write_files):
    for rate in (1, 2):
        write_files({"depot/a.py": "def rate(): return 0", "depot/b.py": f"def rate(): return {rate}"})
        loader = FunctionLoader()
        assert [loader.load_function(f"depot.{name}:rate", tmp_path)[0]() for name in "ab"] == [0, rate]
