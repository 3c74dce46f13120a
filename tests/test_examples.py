"""Every public function and class has an example, and it runs."""

import doctest
import pickle

import pytest

import scloco
from scloco._base.docs import _SHARED

MODULES = scloco, scloco.tl, scloco.get, scloco.pl, scloco.datasets
PUBLIC = {
    f"{module.__name__}.{name}": found
    for module in MODULES
    for name in module.__all__
    if callable(found := getattr(module, name)) and name != "Simulation"
}


@pytest.fixture(scope="module")
def openings():
    return [opening("example_result"), opening("example_tree")]


def opening(name):
    """The lines that many examples open with. They are run once, and each example gets a copy of their `adata`."""
    lines = [example.source for example in doctest.DocTestParser().get_examples(_SHARED[name])]
    variables = {}
    exec("".join(lines), variables)
    pickled = pickle.dumps(variables["adata"])
    return lines, lambda: variables | {"adata": pickle.loads(pickled)}


@pytest.mark.filterwarnings("ignore:The top 10 did not settle", "ignore:FigureCanvasAgg", "ignore::UserWarning:scanpy")
@pytest.mark.parametrize("name", PUBLIC)
def test_example(name, openings):
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, {}, name, None, None)
    assert example.examples
    for lines, fresh_variables in openings:
        if [each.source for each in example.examples[: len(lines)]] == lines:
            example.examples = example.examples[len(lines) :]
            example.globs = fresh_variables()
    assert doctest.DocTestRunner().run(example).failed == 0
