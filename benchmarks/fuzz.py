"""Feed every parser damaged files: python -m benchmarks.fuzz [SECONDS [SEED]].

A file must be read or refused with an `InputError`, within `PATIENCE` seconds. Tagged text must
also take new tags. Exits 1 after printing each input that did anything else.
"""

import gzip
import io
import random
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path

import pyarrow
from pyarrow import parquet

from hankelspan.errors import InputError
from hankelspan.exchange import automata
from hankelspan.formats.reader import File, Reader, read_records
from hankelspan.formats.records import Needs
from hankelspan.formats.tagged import TagLabels
from hankelspan.jobs import LEARNERS
from hankelspan.labelled.files import examples_in, needs_of
from hankelspan.options.reading import Reading
from hankelspan.options.training import TrainOptions

PATIENCE = 10
_CONLLU = "# text = a b\n1-2\tab" + "\t_" * 8 + "\n" + ("1\ta\t_\tX" + "\t_" * 6 + "\n\n") * 2
_LOG = Reading("csv", column="event", id_column="case")
_TIMED = Reading("csv", column="event", id_column="case", time_column="t", label_column="y")
_EVENT = '<event><string key="concept:name" value="%s"/><date key="time:timestamp" value="%s"/>'
_XES = (
    '<?xml version="1.0" encoding="UTF-8"?>\n<log xmlns="x"><global scope="event">'
    '<string key="concept:name" value="?"/></global>\n<trace><id key="concept:name" value="1"/>\n'
    f"{_EVENT % ('a', '2020-01-02T03:04:05Z')}</event>\n{_EVENT % ('b', '2020-01-01T00:00:00Z')}"
    '<list key="l"><int key="n" value="1"/></list></event></trace><trace/></log>'
)


def _parquet() -> str:
    """Return a small Parquet log, with its bytes escaped so that they pass for text."""
    rows = {"case": [1, 1], "event": ["a", "b"], "t": [datetime(2020, 1, 2)] * 2, "y": [0, 0]}
    parquet.write_table(pyarrow.table(rows), stream := io.BytesIO(), store_schema=False)
    return stream.getvalue().decode(errors="surrogateescape")


_CORPORA = [
    (Reading("tokens"), "id,events\nb1,5 22\nb2,5\nb3,\n"),
    (Reading("xes"), _XES),
    (replace(_TIMED, format="parquet"), _parquet()),
    (
        _TIMED,
        "case,event,t,y\n1,a,13/01/2020 1:02 PM,x\n1,b,2 Jan 2020,x\n2,a,1.2.20 10:00:01.5,z\n",
    ),
    (_TIMED, "case,event,t,y\n1,a,1600000000.5,x\n1,b,7,\n1,c,7,\n"),
    (Reading("chars"), "Title\nabc\n\nab \nba\nabab\nbb\n"),
    (Reading("tokens", keep_blank=True), "1 2\n\n3 1 2\n"),
    (Reading("pautomac"), "2 2\n1 0\n2 0 1\n"),
    (Reading("abbadingo"), "2 2\n1 1 0\n0 2 0 1\n"),
    (Reading("conllu"), _CONLLU),
    (Reading("fasta"), ">a b\nAC\ngt\n;c\n>b\nA\n"),
    (Reading("fastq"), "@a\nAC\nG\n+\n@I\n+\n@b\n\n+\n\n"),
    (Reading("jsonl"), '"ab"\n["a", 1]\n[]\n'),
    (_LOG, 'Title\ncase,event,"a\nb"\n,,s\n1,a,"x\ny"\n2,"b ""c""",z\n'),
    (_LOG, "case,event,time\n1,a,2020-01-02T03:04+01:00\n1,b,2020-01-01 00:00\nNA,c,\n"),
    (_LOG, """case;event\n1;['a', "b\\n"]\n2;[c d]\n3;{}\n"""),
]
_LABELLED = [
    (Reading(), "My run\nid;sequence;value\n-;(aa);[min]\n1;AC;1,5\n2;KA;1\nTotal;;2,5\n"),
    (Reading(), 'ab\tx\n"a ""b"""\ty\n\tx\nba\tnormal\n'),
    (Reading(), ";;; c\nto  t u\nto(2) t a # c\n#go\t1\t0.5\t/go/, //\n"),
    (Reading(), '{"text": "a b", "label": 1}\n{"text": ["a"], "label": [0]}\n'),
    (Reading(), '[{"case": 1, "event": "a", "y": 0},\n{"case": 1, "event": "b", "y": 1}]'),
    (Reading(), "case,event,date,time,label\n1,a,2020-01-02,10:00,0\n1,b,2020-01-01,9:5,1\n"),
    (Reading(label_column="1", column="2-"), "0 a b\n1 b\n"),
    (Reading(label_column="2", column="1+3"), '"a"\t"b"\t"c"\n"1"\t"d"\t"0"\t"e"\n'),
]
_TAGGED = [
    (Reading("columns", tagged=True), 'a\tX\n"b"\t"Y"\n\nc\tX\n'),
    (Reading("columns", tagged=True), "-DOCSTART- -X- -X- O\n\na N B X\nb V I Y\n"),
    (Reading("columns", tagged=True), "Title\nsentence,word,tag\n1,a,X\n,b,Y\n2,c,X\n"),
    (Reading("columns", "utf-8", "3", "1", True, input_column="2"), "1;a;X\n1;b;Y\n2;c;X\n"),
    (Reading("columns", column="ner", tagged=True), "id\tword\tpos\tner\n1\ta\tN\tX\n1\tb\tV\tY\n"),
    (Reading("conllu", tagged=True), _CONLLU),
    (Reading("jsonl", tagged=True), '{"tokens": ["a", "b"], "tags": [0, 1], "id": 7}\n' * 2),
    (Reading("jsonl", tagged=True), '[["a", "X"]]\n[["a", "X"], ["b", "Y"]]\n["a"]\n'),
]
_ARRAY = '{"numpy.ndarray": {"values": %s}}'
_OTHERS = [
    (automata.read_automaton, "I: (s)\n(0) 1\nF: (s)\n(0) .5\nS: s\n(0,0) 1\nT: s\n(0,0,0) 1\n"),
    (
        automata.read_automaton,
        f'{{"automaton": {{"initial": {_ARRAY % "[1]"}, "final": {_ARRAY % "[0.5]"}, '
        f'"transitions": [{_ARRAY % "[[0.5]]"}], "type": "prefix"}}}}',
    ),
    (automata.read_solution, "2\n0.5\n0.25\n"),
    (automata.read_targets, "1.5 0 0.5 -1 0.5\n"),
]
_PIECES = [
    *(bytes([byte]) for byte in b"\n\r\t 0129>@+,;|\"'[]{}():#.-_=a\\\0\xff"),
    *("case", "event", "word", "tag", "sentence", "id", "null", "1e999", "nan"),
    *("²", "é", "\u0301", "\ufeff", "\x85", "\\ud800"),
]


def _read(reading: Reading, data: bytes) -> None:
    """Read a file as a corpus, and check that every symbol is a string."""
    for record in read_records(io.BytesIO(data), "file", reading):
        assert all(isinstance(symbol, str) for symbol in record.symbols)


def _examples(kind: str, reading: Reading, data: bytes) -> None:
    """Read labelled examples as training does, and then as the trained model would."""
    needs = needs_of(TrainOptions(kind), False)
    _, found = examples_in([File.at(io.BytesIO(data), "file.csv")], [None], reading, needs)
    later = replace(needs, use="ignored", own=found.reading, alphabet=frozenset("ab"))
    list(Reader([File.at(io.BytesIO(data), name) for name in "ab"], Reading(), later).records())


def _retag(reading: Reading, data: bytes) -> None:
    """Read tagged text, and write it back with new tags."""
    reader = Reader([File.at(io.BytesIO(data), "file")], reading, Needs(TagLabels(frozenset("XY"))))
    for sentence in reader.sentences():
        sentence.retagged(["X"] * len(sentence.inputs)).encode(errors="surrogatepass")


def _from_disk(read: Callable[[Path], object], data: bytes) -> None:
    """Give the bytes to a reader that needs a path."""
    with tempfile.NamedTemporaryFile() as file:
        file.write(data)
        file.flush()
        read(Path(file.name))


TARGETS = [
    *((partial(_read, reading), text) for reading, text in _CORPORA + _TAGGED),
    *((partial(_read, Reading()), text) for _, text in _CORPORA + _LABELLED),
    *(
        (partial(_examples, kind, reading), text)
        for kind in LEARNERS
        for reading, text in _LABELLED
    ),
    *((partial(_retag, reading), text) for reading, text in _TAGGED),
    *((partial(_from_disk, read), text) for read, text in _OTHERS),
]


def _damage(data: bytes, rng: random.Random) -> bytes:
    """Splice random pieces into the data. Long repeats expose parsing that is not linear."""
    for _ in range(rng.choice([1, 1, 2, 3, 8])):
        first = rng.randint(0, len(data))
        last = first + rng.choice([0, 0, 1, 1, 3, 20])
        other = rng.choice(TARGETS)[1].encode(errors="surrogateescape")
        piece = rng.choice(
            [b"", data[first:last] * 2, other[rng.randrange(9) :], *rng.sample(_PIECES, 5)]
        )
        piece = piece if isinstance(piece, bytes) else piece.encode()
        data = data[:first] + piece[:99] * (9000 if rng.random() < 0.002 else 1) + data[last:]
    return _damage(gzip.compress(data, mtime=0), rng) if rng.random() < 0.02 else data


def _hung(*_: object) -> None:
    """Interrupt a parser that ran out of time, with an exception that none catches."""
    raise KeyboardInterrupt("timed out")


def fuzz(seconds: float = 600, seed: int = 0) -> Counter[str]:
    """Fuzz for so many seconds, and count the inputs that were read, were refused, or failed."""
    rng, end = random.Random(seed), time.monotonic() + seconds
    outcomes = Counter[str]()
    reported = set()  # the source lines that have raised
    signal.signal(signal.SIGVTALRM, _hung)
    while time.monotonic() < end:
        target, text = rng.choice(TARGETS)
        data = _damage(text.encode(errors="surrogateescape"), rng)
        signal.setitimer(signal.ITIMER_VIRTUAL, PATIENCE)
        try:
            target(data)
            outcomes["read"] += 1
        except InputError:
            outcomes["refused"] += 1
        except (Exception, KeyboardInterrupt) as error:
            if isinstance(error, KeyboardInterrupt) and not error.args:
                raise
            outcomes["failed"] += 1
            if (place := traceback.extract_tb(error.__traceback__)[-1][:2]) not in reported:
                reported.add(place)
                print(target.args, repr(data[:400]), traceback.format_exc(-4), sep="\n")
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return outcomes


if __name__ == "__main__":
    counts = fuzz(*map(int, sys.argv[1:]))
    print(dict(counts))
    sys.exit(bool(counts["failed"]))
