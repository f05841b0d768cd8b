"""What names a task and what it stores are declared in `tests/data/schema.json`.

A field may be added if it has a default. For any other change, raise the stage's version in
`tasks/stages.py`, and write the file again with `python -m tests.releases.test_schema`.
"""

import ast
import inspect
import json
from dataclasses import MISSING, dataclass, fields, is_dataclass
from importlib import import_module
from pathlib import Path
from typing import get_args, get_type_hints

from hankelspan.models.base import Predictor
from hankelspan.options.learning import KINDS, TaggerOptions
from hankelspan.pipeline.engine.graph import Task
from hankelspan.storage.codec import default_of, non_default_fields
from hankelspan.storage.modelfile import SavedModel
from hankelspan.storage.store import Manifest
from hankelspan.tasks.stages import STAGES
from tests.helpers import ROOT

DECLARED = Path(__file__).parents[1] / "data" / "schema.json"


def stage_functions():
    """Every `Task("stage", function, …)` that the pipeline makes."""
    for file in sorted((ROOT / "pipeline").rglob("*.py")):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Task":
                module = ".".join(file.relative_to(ROOT).with_suffix("").parts)
                names = vars(import_module(f"hankelspan.{module}"))
                yield node.args[0].value, eval(ast.unparse(node.args[1]), names)


def leaves(kind, path):
    """Each field below a type, with its default."""
    if kind is Predictor:
        for name in (*KINDS, "ngram"):
            yield from leaves(Predictor.of_kind(name), f"{path}<{name}>")
    elif is_dataclass(kind):
        for field in fields(kind):
            default, inner = default_of(field), get_type_hints(kind)[field.name]
            yield (
                f"{path}.{field.name}",
                "required" if default is MISSING else repr(non_default_fields(default)),
            )
            if kind not in get_args(inner):
                yield from leaves(inner, f"{path}.{field.name}")
    else:
        for inner in get_args(kind):
            yield from leaves(inner, path)


def schema():
    """The fields of the manifest, of a model file, and of each stage's arguments and result."""
    found = {"manifest": dict(leaves(Manifest, "")), "model file": dict(leaves(SavedModel, ""))}
    for stage, function in stage_functions():
        hints = get_type_hints(function)
        stage_fields = found.setdefault(f"{stage} {STAGES[stage].version}", {})
        parameters = list(inspect.signature(function).parameters)[1:]
        for position, name in enumerate([*parameters, "return"]):
            path = f"{function.__name__}:{name if name == 'return' else position}"
            stage_fields |= {path: "required", **dict(leaves(hints[name], path))}
    return found


def test_stages_and_stored_values_are_as_declared():
    declared, found = json.loads(DECLARED.read_text()), schema()
    assert {name.split()[0] for name in found} - {"manifest", "model"} == set(STAGES) - {"model"}
    for name in declared.keys() & found.keys():
        assert declared[name].items() <= found[name].items(), name
        for path in found[name].keys() - declared[name].keys():
            parent = path.rpartition(".")[0]
            assert found[name][path] != "required" or (parent and parent not in declared[name]), (
                path
            )


def test_a_new_option_with_a_default_renames_no_task():
    @dataclass(frozen=True)
    class Later(TaggerOptions):
        momentum: float = 0.9

    def name(options):
        return Task("train", print, "corpus", options).name

    assert name(TaggerOptions(tau=2)) == name(Later(tau=2)) != name(Later(tau=2, momentum=0.5))
    assert name(TaggerOptions(tau=2)) == "train-0abe46b953975756e2cf"


if __name__ == "__main__":
    DECLARED.write_text(json.dumps(schema(), indent=0, sort_keys=True) + "\n")
