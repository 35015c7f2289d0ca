"""Which of the Python client's folders may import which."""

import ast
import pathlib

import pytest

import feedline as fl

PACKAGE = pathlib.Path(fl.__file__).parent
# A folder may import itself and those that it lists, which come before it. So there is no cycle.
# Only the public modules, directly in the package, may import each other.
LAYERS = {
    "tfcompat": [],
    "v1": ["tfcompat"],
    "_base": ["v1", "tfcompat"],
    "_code": ["v1", "_base"],
    "_trace": ["v1", "_base", "_code"],
    "_image": ["v1", "_base", "_trace"],
    "_spec": ["v1", "tfcompat", "_base", "_code", "_trace", "_image"],
    "_torchvision": ["v1", "_base", "_trace", "_image", "_spec"],
    "_transport": ["v1", "_base"],
    "_fleet": ["v1", "_base", "_transport"],
    "_worker": ["v1", "_base", "_code", "_trace", "_transport"],
    "_client": ["v1", "_base", "_code", "_trace", "_spec", "_transport", "_fleet", "_worker"],
    "_datasets": ["v1", "_base", "_transport"],
    "_training": ["v1", "_base", "_spec", "_transport", "_fleet", "_client", "_datasets"],
}


def imported_by(path):
    """The folders and modules directly in the package. "" stands for the package itself."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path}: use an absolute import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        for name in names:
            package, _, rest = name.partition(".")
            if package == "feedline":
                yield rest.partition(".")[0]


def test_every_folder_is_listed_after_those_that_it_imports():
    assert {path.parent.name for path in PACKAGE.glob("*/*.py")} == LAYERS.keys()
    for number, (folder, allowed) in enumerate(LAYERS.items()):
        assert set(allowed) <= set(list(LAYERS)[:number]), folder


@pytest.mark.parametrize("folder", LAYERS)
def test_a_folder_imports_only_those_that_it_lists(folder):
    for path in (PACKAGE / folder).rglob("*.py"):
        assert set(imported_by(path)) <= {folder, *LAYERS[folder]}, path
