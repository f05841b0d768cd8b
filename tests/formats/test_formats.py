import bz2
import contextlib
import gzip
import lzma
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hankelspan
from hankelspan.formats.reader import File, settle_reading
from hankelspan.formats.writers import format_sequences
from hankelspan.options.reading import Reading
from tests.helpers import refused
from tests.reading import read

WORDS = [["é", "b"], ["b", "b", "é"]]


def conllu(*rows):
    return "".join("\t".join([*row, *"_" * (10 - len(row))]) + "\n" for row in rows)


SAMPLES = {
    "a.txt": ("éb\nbbé\n", {}, WORDS),
    "a.tok": ("é b\nb  b\té\n", {"format": "tokens"}, WORDS),
    "1.pautomac.train": ("3 9\n2 0 1\n0\n1 12\n", {}, [["0", "1"], [], ["12"]]),
    "1.spice.prefix": ("1 1\n2 7 8 ", {}, [["7", "8"]]),
    "a.dat": ("2 1\n1 2 0 1\n1 0\n", {"format": "abbadingo"}, [["0", "1"], []]),
    "a.conllu": (
        "# text = é\n"
        + conllu(
            ("1-2", "éb"),
            ("1", "é", "_", "DET"),
            ("1.1", "x", "_", "X"),
            ("2", "New York", "_", "NOUN"),
        )
        + "\n"
        + conllu(("1", "#", "_", "SYM")),
        {},
        [["DET", "NOUN"], ["SYM"]],
    ),
    "b.conllu": (conllu(("1", "é"), ("2", "New York")), {"column": "Form"}, [["é", "New York"]]),
    "a.fasta": (">one first\nACg\ntA\n\n>two\n;note\nTT\n", {}, [list("ACGTA"), list("TT")]),
    "a.fastq": (
        "@one x\nACg\nt\n+one x\n@II\n+\n@none\n\n+\n\n@two\nN\n+\n>\n",
        {},
        [list("ACGT"), [], ["N"]],
    ),
    "a.jsonl": ('"éb"\n["b", 7, "a b"]\n[]\n', {}, [["é", "b"], ["b", "7", "a b"], []]),
    "a.csv": (
        "case,when,event\n1,x,é\n2,x,b\n1,x,b\n2,x,b\n2,x,é\n",
        {"id_column": "case", "column": "event"},
        WORDS,
    ),
    "a.tsv": ("é\tX\nb\tY\n\nb\tX\n", {"tagged": True}, [["é\tX", "b\tY"], ["b\tX"]]),
}
SAVED = {
    "plain": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "decomposed": lambda text: unicodedata.normalize("NFD", text).encode(),
    "no final newline": lambda text: text.rstrip("\n").encode(),
    "blank lines": lambda text: ("\n \n" + text + "\n\t\n\n").encode(),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("name", SAMPLES)
def test_every_format_however_it_was_saved(write, name, saved):
    text, options, expected = SAMPLES[name]
    assert read(write(name, SAVED[saved](text)), **options) == expected


@pytest.mark.parametrize("name", SAMPLES)
def test_utf16_needs_its_encoding_named(write, name):
    text, options, expected = SAMPLES[name]
    for encoding in ("utf-16", "utf-16-le"):
        path = write(name, text.encode(encoding))
        assert read(path, encoding=encoding, **options) == expected
        with refused(f"{name}.*--encoding"):
            read(path, **options)


@pytest.mark.parametrize(("suffix", "module"), [(".gz", gzip), (".bz2", bz2), (".xz", lzma)])
def test_compressed_files(write, suffix, module):
    packed = module.compress(b">x\nAC\n" * 50)
    assert read(write("A.FA" + suffix, packed)) == [["A", "C"]] * 50
    with refused("cannot be read"):
        read(write("cut.fa" + suffix, packed[:-9]))


def test_lines_end_nowhere_else(write):
    line = "a\fb\vc\x1cd\x85e\u2028f\tg"
    assert read(write("a.txt", line + "\n\f\n")) == [list(line)]


def test_a_folder_is_read_in_order_without_hidden_files(write, tmp_path):
    for name in ("d/2.txt", "d/1.txt", "d/.hidden"):
        write(name, name[2])
    assert read(tmp_path / "d") == [["1"], ["2"]]
    write("d/3.fasta", ">x\nA")
    with refused("different formats"):
        hankelspan.basis(tmp_path / "d")


@pytest.mark.parametrize(
    "text",
    [
        "case;event\n1;a\n2;c, d\n1;b\n",
        "case\tevent\n1\ta\n2\tc, d\n1\tb\n",
        'Export of 1 May,,\n,,\n Case ,time,EVENT\n1,,a\n,,\n"2",, "c, d"\n1 ,, b\n',
        'sep=;\nevent;case;\na;1;\n"c, d";2;\nevent;case;\nb;1;\n',
    ],
)
def test_event_logs_as_spreadsheets_save_them(write, text):
    assert read(write("log.csv", text), id_column="case", column="event") == [["a", "b"], ["c, d"]]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.txt", "", ["empty"]),
        ("a.txt", " \n\n", ["empty"]),
        ("a.txt", b"\x7fELF\x02\x01\x00\x00", ["binary"]),
        ("a.txt", b"good\r\n" * 5000 + b"caf\xe9\n", ["line 5001", "--encoding"]),
        ("a.pautomac", "2 2\n1 0\n3 0 1\n", ["line 3", "length '3'", "2 symbols"]),
        ("a.pautomac", "1000000000 2\n1 0\n", ["line 1", "1,000,000,000 rows"]),
        ("a.pautomac", "1 2\n1 0\n1 1\n", ["line 1", "2 follow"]),
        ("a.pautomac", "My sample\n1 2\n1 0\n", ["line 1", "header"]),
        ("a.fasta", "title\n>x\nA\n", ["line 1", "--format"]),
        ("a.jsonl", '"a"\n{"text": "a"}\n', ["line 2"]),
        ("a.jsonl", "[1.5]\n", ["line 1", "1.5"]),
        ("a.jsonl", "[" * 100_000, ["line 1"]),
        ("a.json", b'[{"a": 1},\n' + b'{"a": 1},\n' * 9000 + b"\xe9", ["line 9002", "--encoding"]),
        ("a.conllu", "1 word _ NOUN\n", ["line 1", "tabs"]),
        ("a.conllu", conllu(("1.0", "a")), ["line 1", "'1.0'"]),
        ("a.csv", "who,what\n1,a\n2,b\n", ["--id-column", "--column", "'who', 'what'"]),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_bad_files_are_refused_by_name(cli, write, name, content, words):
    cli("basis", write(name, content)).refused(name, *words)


@pytest.mark.parametrize("rows", ["1,a\n2\n", "1,a\n,b\n", "1,a\n2,b,c\n", '1,a\n2,"b\n3,c\n'])
def test_bad_rows_of_a_log_name_their_line(write, rows):
    with refused("line 4"):
        read(write("log.csv", "title\ncase,event\n" + rows), id_column="case", column="event")


def test_an_id_column_makes_any_name_an_event_log(write):
    assert read(write("log.txt", "id,e\n1,a\n1,b\n"), id_column="id", column="e") == [["a", "b"]]


@pytest.mark.parametrize("name", [name for name in SAMPLES if name != "a.tsv"])
def test_what_is_written_reads_back(write, name):
    _, options, sequences = SAMPLES[name]
    reading = settle_reading([File.at(write(name, SAMPLES[name][0]))], Reading(**options))
    assert (
        read(
            write(name, "".join(format_sequences(sequences, len(sequences), 3, reading))), **options
        )
        == sequences
    )


def test_formulas_stay_text_in_a_spreadsheet(write):
    options, symbols = {"id_column": "id", "column": "event"}, ["=1+1", "'=x", "@a", "-", "'plain"]
    text = "".join(format_sequences([symbols], 1, 5, Reading("csv", **options)))
    assert all(line.startswith("1,'") for line in text.splitlines()[1:])
    assert read(write("log.csv", text), **options) == [symbols]


PIECES = [
    *(bytes([b]) for b in b'\n\r\t 012>,;"[]#.-_a\\\x00\xff'),
    b"case",
    b"event",
    b"\x1f\x8b",
    b"\xc3\xa9",
]


@pytest.mark.parametrize("name", SAMPLES)
@settings(max_examples=150)
@given(data=st.data())
def test_any_bytes_give_a_corpus_or_our_own_error(tmp_path_factory, name, data):
    text, options, _ = SAMPLES[name]
    noise = data.draw(st.binary(max_size=20) | st.lists(st.sampled_from(PIECES)).map(b"".join))
    first, last = sorted(data.draw(st.integers(0, len(text) + 9)) for _ in range(2))
    path = tmp_path_factory.getbasetemp() / name
    path.write_bytes(text.encode()[:first] + noise + text.encode()[last:])
    with contextlib.suppress(hankelspan.InputError):
        assert all(
            isinstance(symbol, str) for sequence in read(path, **options) for symbol in sequence
        )


def test_real_files_with_quirks(data):
    records = read(data / "formats" / "orchid.fasta")
    assert len(records) == (data / "formats" / "orchid.fasta").read_text().count(">")
    assert set().union(*records) <= set("ACGTN")
    path = data / "formats" / "multiword-and-empty-nodes.conllu"
    words = [line for line in path.read_text().splitlines() if line.split("\t")[0].isdigit()]
    assert sum(map(len, read(path))) == len(words)


@pytest.mark.parametrize("name", [name for name in SAMPLES if name != "a.txt"])
def test_trailing_spaces_change_nothing(write, name):
    text, options, expected = SAMPLES[name]
    assert read(write(name, text.replace("\n", " \n")), **options) == expected


def test_tagged_rows_with_a_header_and_only_the_needed_quotes(write):
    path = write("a.tsv", 'Word\tPOS\n""""\tX\n","\tY\nword\ttag\n')
    assert read(path, tagged=True) == [['"\tX', ",\tY", "word\ttag"]]
