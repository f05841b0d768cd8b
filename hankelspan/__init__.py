"""Exact, minimal bases of Hankel matrices, and spectral learning of weighted automata.

`__init__.pyi` lists the public names. They load on first use, so importing this is quick.
"""

import lazy_loader as _lazy_loader

from hankelspan import errors as _errors
from hankelspan.api import moved as _moved
from hankelspan.jobs import LEARNERS as _LEARNERS
from hankelspan.version import VERSION

__version__ = VERSION

_load, _, _listed = _lazy_loader.attach_stub(__name__, __file__)
_derived = {
    name: job
    for job in _LEARNERS.values()
    for name in (job.function, job.result, job.estimator)
    if name not in _listed
}
__all__ = sorted([*_listed, *_derived, "__version__"])

for _class in (_errors.HankelspanError, _errors.InputError, _errors.RunError):
    _moved.exported(_class)
_moved.answer_to_old_names()


def __getattr__(name: str) -> object:
    """Import a public name on first use, or generate it from its learner's job, and cache it."""
    if name in _derived:
        from hankelspan.api.derived import derive

        value = derive(_derived[name], name)
    else:
        value = _load(name)
    globals()[name] = value
    return _moved.exported(value) if isinstance(value, type) else value


def __dir__() -> list[str]:
    """List the public names, including those that are not loaded yet."""
    return list(__all__)
