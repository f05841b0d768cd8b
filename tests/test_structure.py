"""The source has no import circle, and no two classes share a name."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from importlib.util import find_spec
from pathlib import Path

import grimp

GRAPH = grimp.build_graph("hankelspan", cache_dir=None)  # with late and type-only imports


def test_there_is_no_import_circle():
    imports = {module: GRAPH.find_modules_directly_imported_by(module) for module in GRAPH.modules}
    assert "hankelspan.api.files" in imports["hankelspan.api.launch"]  # a late import
    assert "hankelspan.api.model" in imports["hankelspan.api.runs"]  # a type-only one
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)


def test_each_class_has_a_name_of_its_own():
    trees = (ast.parse(Path(find_spec(name).origin).read_text("utf-8")) for name in GRAPH.modules)
    names = Counter(
        node.name.lstrip("_")
        for tree in trees
        for node in tree.body
        if isinstance(node, ast.ClassDef)
    )
    assert len(names) > 100
    assert [name for name, count in names.items() if count > 1] == []
