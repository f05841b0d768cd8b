"""Compile the kernels ahead of time."""


def compile_kernels() -> None:
    """Compile the kernels of every job into the cache, so that no first run has to wait.

    Run it while building an image or a shared installation, on the kind of processor that will use
    it. Processes that cannot write to the cache still read it.
    """
    from hankelspan.pipeline.kernels import compile_all

    compile_all()
