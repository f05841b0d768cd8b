"""Export the block that a store's `basis` has selected."""

from pathlib import Path

from hankelspan.errors import InputError, option
from hankelspan.options.cluster import Cluster
from hankelspan.options.usage import ExportOptions
from hankelspan.sequences.corpus import Corpus
from hankelspan.storage.blockfile import check_block_path, write_block
from hankelspan.storage.store import Store


def export_block(root: Path, file: Path, options: ExportOptions) -> None:
    """Write the Hankel submatrix on a store's selected basis to `file`, a .npz or .zarr.

    Its prefixes and suffixes are written too. The store at `root` must hold a finished `basis` run,
    and of `options` only `overwrite` may be set.
    """
    from hankelspan.pipeline.legacy.migration import selected_sides
    from hankelspan.pipeline.results import Observer
    from hankelspan.pipeline.session import Session

    if options != ExportOptions(overwrite=options.overwrite):
        raise InputError(f"The export of a store takes no option but {option('overwrite')}.")
    store = Store(root)
    manifest = store.finished_manifest()
    job = manifest.job
    if job.learning or job.counts_only:
        raise InputError(
            f"{store.root} is not the store of a `basis`, so it has no selected block. In Python, "
            "hankelspan.hankel_matrix opens it and gives any block."
        )
    inputs = [source.path for source in job.sources if Path(source.path).is_absolute()]
    check_block_path(file, options.overwrite, inputs)
    reader = Session(root, Cluster("none"), Observer()).open_matrix()
    prefixes, suffixes = (
        Corpus.encode(reader.spelled(side), reader.alphabet)
        for side in selected_sides(store, manifest)
    )
    attributes = {
        "alphabet": reader.alphabet,
        "statistic": job.basis.statistic,
        "max_length": job.basis.max_length,
    }
    block = reader.block(prefixes, suffixes)
    write_block(file, block, (prefixes, suffixes), attributes, options.overwrite)
