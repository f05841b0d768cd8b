"""Load libraries and kernels in the process that local workers are forked from.

Whatever is imported, compiled or read from numba's cache here is done once for all of them.
"""

import gc
import logging


def _warm_up() -> None:
    """Import what workers use, and load the kernels."""
    logging.getLogger("hankelspan.compiled").disabled = True  # the driver announces a compilation
    import numcodecs.blosc  # noqa: F401

    from hankelspan.linalg.threads import blas
    from hankelspan.pipeline import kernels
    from hankelspan.tasks import selection  # noqa: F401

    kernels.load(kernels.listed(kernels.WORKERS))
    blas()


# Frozen objects are skipped by the collector, so forked workers keep sharing their pages.
gc.disable()
_warm_up()
gc.freeze()
gc.enable()
