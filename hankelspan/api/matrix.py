"""The public `HankelMatrix`: a counted matrix in a store, whose blocks are read on demand."""

from __future__ import annotations

import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path as LocalPath
from typing import TYPE_CHECKING, Any, cast, overload

from hankelspan.api.keywords import Sequences, Where
from hankelspan.api.launch import deliver, open_session
from hankelspan.api.parameters import DataLayout, documented, whole_seed
from hankelspan.errors import InputError, message_of, option
from hankelspan.formats.inputs import Input, is_path
from hankelspan.formats.records import Record, as_symbols, excerpt
from hankelspan.hankel.counting.statistic import UNLIMITED
from hankelspan.jobs import BASIS
from hankelspan.limits import STATES
from hankelspan.options.declaration import from_keywords, require_whole, select
from hankelspan.options.learning import BasisOptions, Method, Reducer, Statistic
from hankelspan.options.reading import Format, Reading, WeightOptions
from hankelspan.options.running import Path, RunOptions
from hankelspan.paths import as_path
from hankelspan.sequences.corpus import Corpus
from hankelspan.storage.durable import write_errors
from hankelspan.storage.store import Store, names_a_store

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from hankelspan.automata.automaton import Automaton
    from hankelspan.pipeline.matrix import MatrixReader
    from hankelspan.pipeline.results import Basis
    from hankelspan.pipeline.session import Session

String = Iterable[Any]
Labels = list[tuple[str, ...]]


class HankelMatrix:
    """The Hankel matrix H[p, s] = f(ps) of a corpus, from `hankel_matrix` or `from_counts`.

    A string is a sequence of symbols, or a `str`. That is split into characters, or at white space
    if the symbols are words. f is 0 for a string that is too long or has an unknown symbol.
    """

    _reader: MatrixReader
    _splits_words: bool

    def __init__(self) -> None:
        """Refuse direct construction: a matrix comes from `hankel_matrix` or `from_counts`."""
        raise TypeError("A HankelMatrix comes from hankel_matrix or HankelMatrix.from_counts.")

    @classmethod
    def _of(cls, reader: MatrixReader) -> HankelMatrix:
        """Wrap the reader of a stored matrix in a `HankelMatrix`, bypassing `__init__`."""
        matrix = cls.__new__(cls)
        matrix._reader = reader
        reading = reader.store.manifest().job.reading_for_added_files
        matrix._splits_words = reading.cuts_strings or any(len(s) > 1 for s in reader.alphabet)
        return matrix

    @classmethod
    @documented()
    def from_counts(
        cls,
        counts: Mapping[Any, int],
        *,
        store: Path | None = None,
        overwrite: bool = False,
        cluster: Where = None,
        progress: bool = False,
    ) -> HankelMatrix:
        """Return the Hankel matrix H[p, s] = f(ps) of counts f, such as a table of n-grams.

        Its `statistic` is "string".

        counts: f of each string, as a whole number. A key is a tuple of symbols, or a `str` of
            characters. Strings that are left out have f = 0, and lengths need not be consistent.
        """
        if not hasattr(counts, "items"):
            raise InputError(f"counts must map strings to whole numbers, not be {excerpt(counts)}.")
        items = list(counts.items())
        records = [
            Record(n, _symbols_of(key, "counts"), origin="Key")
            for n, (key, _) in enumerate(items, 1)
        ]
        return hankel_matrix(
            cast(Any, Input([], Reading(), values=records)),
            statistic="string",
            weights=[count for _, count in items],
            store=store,
            overwrite=overwrite,
            cluster=cluster,
            progress=progress,
        )

    @property
    def alphabet(self) -> list[str]:
        """The symbols of the corpus."""
        return list(self._reader.alphabet)

    @property
    def statistic(self) -> str:
        """Which occurrences are counted: "substring", "string", "prefix" or "suffix"."""
        return self._reader.stored.hankel.statistic

    @property
    def max_length(self) -> int | None:
        """The length of the longest strings that are counted, or None if there is no limit."""
        length = self._reader.stored.hankel.max_length
        return None if length == UNLIMITED else length

    def __repr__(self) -> str:
        limit = f" up to length {self.max_length}" if self.max_length else ""
        return f"<HankelMatrix: {self.statistic}{limit}, over {len(self.alphabet)} symbols>"

    @overload
    def block(self) -> tuple[csr_array, Labels, Labels]: ...

    @overload
    def block(
        self, prefixes: Iterable[String], suffixes: Iterable[String], symbol: Any = None
    ) -> csr_array: ...

    def block(
        self,
        prefixes: Iterable[String] | None = None,
        suffixes: Iterable[String] | None = None,
        symbol: Any = None,
    ) -> csr_array | tuple[csr_array, Labels, Labels]:
        """Return H[prefixes, suffixes] as a SciPy CSR array of int64, reading only what it needs.

        With no arguments, return (the complete matrix, its prefixes, its suffixes), in shortlex
        order. A block that would not fit in memory is refused.

        prefixes: The strings of the rows, in order.
        suffixes: The strings of the columns.
        symbol: A symbol σ, to get the block of H_σ[p, s] = f(pσs).
        """
        if prefixes is None and suffixes is None and symbol is None:
            return self._reader.complete()
        shift = () if symbol is None else _symbols_of([symbol], "symbol")
        rows = self._encode(prefixes, "prefixes", shift)
        return self._reader.block(rows, self._encode(suffixes, "suffixes"))

    @documented(BASIS)
    def basis(
        self,
        *,
        method: Method = "span",
        reducer: Reducer = "exact",
        alpha: int = 1,
        gamma: int | None = None,
        doubling: bool = False,
        size: int | None = None,
        seed: Any = 0,
        strings: bool = True,
        overwrite: bool = False,
        output: Path | None = None,
        cluster: Where = None,
        progress: bool = False,
    ) -> Basis:
        """Choose and return a basis of prefixes and suffixes, as the function `basis` does.

        The run and result that the store already holds are not replaced.

        strings: As for `basis`.
        overwrite: Replace the output file.
        output: A file for the basis, as JSON.
        """
        keywords = {**locals(), "seed": whole_seed(seed), "store": self._reader.store.root}
        options = from_keywords(
            BasisOptions, keywords, statistic=self.statistic, max_length=self.max_length
        )
        running = from_keywords(RunOptions, keywords)
        with open_session(running, strings) as session:
            outcome = session.select_basis(self._reader.stored, options, output, overwrite)
        return cast("Basis", deliver(outcome, running))

    def to_automaton(
        self, prefixes: Iterable[String], suffixes: Iterable[String], states: int | None = None
    ) -> Automaton:
        """Return the weighted automaton that spectral learning finds from the block H[P, S].

        There is no scaling or smoothing. With H[P, S] ≈ U Λ Vᵀ, the automaton has α₀ᵀ = H[ε, S] V,
        A_σ = Λ⁻¹ Uᵀ H_σ[P, S] V and α∞ = Λ⁻¹ Uᵀ H[P, ε]. If (P, S) is a basis and all states are
        kept, each string's weight is its count f.

        prefixes: P, which need not hold the empty string.
        suffixes: S, likewise.
        states: The most singular values to keep. By default, the block's numerical rank.
        """
        from hankelspan.automata.automaton import Automaton

        if states is not None:
            states = require_whole("states", states, 1, STATES)
        sides = self._encode(prefixes, "prefixes"), self._encode(suffixes, "suffixes")
        factors, alphabet = self._reader.factors(*sides, states), self.alphabet
        transitions = dict(zip(alphabet, factors.transitions(), strict=True)) if alphabet else {}
        return Automaton(factors.initial, transitions, factors.final)

    def _encode(self, strings: Any, name: str, shift: Iterable[str] = ()) -> Corpus:
        """Encode `strings` in the matrix's alphabet, with the symbols `shift` appended to each.

        A `str` is split into words or characters, as the corpus was. Errors call the argument
        `name`.
        """
        if isinstance(strings, str | bytes) or not isinstance(strings, Iterable):
            raise InputError(f"{name} must be a list of strings, not {excerpt(strings)}.")
        split = (s.split() if self._splits_words and isinstance(s, str) else s for s in strings)
        symbols = [[*_symbols_of(string, name), *shift] for string in split]
        return Corpus.encode(symbols, self._reader.alphabet)


@documented(BASIS, select(WeightOptions))
def hankel_matrix(
    corpus: Sequences,
    *,
    statistic: Statistic | None = None,
    max_length: int | None = None,
    weights: Iterable[int] | None = None,
    weight_column: str | None = None,
    format: Format | None = None,
    encoding: str = "utf-8",
    column: str | None = None,
    id_column: str | None = None,
    time_column: str | None = None,
    time_format: str | None = None,
    keep_blank: bool = False,
    verbatim: bool = False,
    padding: Any = None,
    lengths: Iterable[int] | None = None,
    store: Path | None = None,
    overwrite: bool = False,
    cluster: Where = None,
    progress: bool = False,
) -> HankelMatrix:
    """Count a corpus's Hankel matrix, or open that of a finished store.

    corpus: A path, a list of `Path`s, an iterable of sequences, or the store of a finished
        `hankel_matrix`, `basis` or `learn`. Tables that a store lacks are counted from its shards.
    statistic: "substring", "string", "prefix" or "suffix". By default the store's, or "substring".
    max_length: The longest string that is counted. By default the store's, if the statistic is the
        store's too; or else 5, or any length with the statistic "string".
    store: A folder for the counts. By default a temporary one, which lasts as long as the matrix.
    overwrite: Replace another run's store.
    """
    keywords = {**locals(), "statistic": statistic or "substring"}
    running = from_keywords(RunOptions, keywords)
    root = as_path(cast(Path, corpus)) if isinstance(corpus, str) or is_path(corpus) else None
    if root and names_a_store(root):
        others = weights, weight_column, store, padding, lengths
        if (
            any(value is not None for value in others)
            or DataLayout.of(keywords).reading != Reading()
        ):
            raise InputError(
                f"{root} is a store, whose corpus has been read. Give only "
                f"{option('statistic')}, {option('max_length')} and {option('cluster')}."
            )
        return open_matrix(replace(running, store=root), statistic, max_length)
    with open_session(running) as session:
        from hankelspan.api.requests import build_request
        from hankelspan.pipeline.matrix import MatrixReader

        request = replace(build_request(BASIS, corpus, None, keywords), counts_only=True)
        with _store_for(session) as opened:
            outcome = replace(session, store=opened.root).start(request.job)
    deliver(outcome, running)
    assert outcome.matrix
    return HankelMatrix._of(MatrixReader(opened, outcome.matrix))


def open_matrix(
    running: RunOptions, statistic: Statistic | None = None, max_length: int | None = None
) -> HankelMatrix:
    """Open the Hankel matrix of the finished store that `running` names.

    `statistic` defaults to the store's, and so does `max_length` unless the statistic differs.
    Tables that the store lacks are counted first.
    """
    with open_session(running) as session:
        return HankelMatrix._of(session.open_matrix(statistic, max_length))


@contextmanager
def _store_for(session: Session) -> Iterator[Store]:
    """Yield the session's store, or a temporary one that is deleted with the yielded object.

    As in any run, a temporary store is kept if the run is cut short and can be resumed.
    """
    if session.store:
        yield Store(session.store)
        return
    parent = LocalPath.cwd() if session.shared else None  # which other machines usually see
    with write_errors(parent or LocalPath(tempfile.gettempdir())):
        store = Store(tempfile.mkdtemp(prefix="hankelspan-matrix-", dir=parent))
    delete = weakref.finalize(store, shutil.rmtree, store.root, ignore_errors=True)
    try:
        yield store
    except BaseException:
        if store.exists():
            delete.detach()
        raise


def _symbols_of(string: Any, name: str) -> list[str]:
    """Return a string's symbols as a list. An error names the argument `name` as its source."""
    try:
        return list(as_symbols(string))
    except InputError as error:
        raise InputError(f"In {name}, {message_of(error)}") from None
