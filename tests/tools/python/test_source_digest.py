from toolqual.tools.python.source_digest import SourceSet

SOURCE = r"""
def describe(order, width):
    lines = [f"{item['name']:>{width}} {item['price']:.2f}\n" for item in order["items"]]
    first, *_ = lines
    return f'''{", ".join(lines)} isn't "{first!r}" {width=}''', (lambda: not width)()
"""


def test_digest_equals_that_of_python_3_11(tmp_path):
    """Stored runs hold this digest, so a Python whose `ast.unparse` differs would refuse to resume or rescore them."""
    (file := tmp_path / "backend.py").write_text(SOURCE)
    sources = SourceSet([tmp_path])
    sources.add_files([file])
    assert sources.digest == "20f934098c99dcc3"
