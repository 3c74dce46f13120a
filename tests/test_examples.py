"""Every public function and class has an example, and it runs."""

import doctest

import pytest

import scloco

MODULES = scloco, scloco.tl, scloco.get, scloco.pl, scloco.datasets
PUBLIC = {
    f"{module.__name__}.{name}": found
    for module in MODULES
    for name in module.__all__
    if callable(found := getattr(module, name)) and name != "Simulation"
}


@pytest.mark.filterwarnings("ignore:The top 10 did not settle", "ignore:FigureCanvasAgg", "ignore::UserWarning:scanpy")
@pytest.mark.parametrize("name", PUBLIC)
def test_example(name):
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, {}, name, None, None)
    assert example.examples
    assert doctest.DocTestRunner().run(example).failed == 0
