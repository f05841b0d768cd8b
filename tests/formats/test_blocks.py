"""A file gives the same corpus however it is cut into shards."""

import gzip
import io
import random
from collections import Counter
from itertools import pairwise

import pytest

import hankelspan
from hankelspan.formats import blocks
from hankelspan.formats.reader import File, Reader
from hankelspan.options.reading import Reading
from hankelspan.sequences.shards import batches
from hankelspan.tasks import reading
from tests.helpers import refused, sentences

PIECES = [
    "a",
    "b",
    "7",
    " ",
    "\t",
    "\n",
    "\n",
    "\r",
    "\r\n",
    "é",
    "e\u0301",
    "\u3000",
    "😀",
    "\x1c",
]


def lines_of(shards):
    texts = ("".join(["\n", *s.alphabet][code] for code in s.text[1:]) for s in shards)
    return "".join(texts).split("\n")[:-1]


@pytest.mark.parametrize("seed", range(40))
def test_any_byte_ranges_give_the_parsers_lines_and_counts(seed, monkeypatch):
    monkeypatch.setattr(blocks, "_SMALL", 0)
    rng, how = random.Random(seed), Reading("chars")
    pieces = [PIECES[:9], PIECES, [*PIECES, "\ufeff"]][seed % 3]
    data = ("\ufeff" * (seed % 2) + "a" + "".join(rng.choices(pieces, k=300))).encode()
    found, shards = Counter(), []
    reader = Reader([File.at(io.BytesIO(data), "f")], how)
    records, expected = list(reader.records()), reader.counts
    for start, stop in pairwise([0, *sorted(rng.sample(range(5, len(data)), seed)), len(data)]):
        block = blocks.block_between(io.BytesIO(data), start, stop)
        shards += blocks.encode_block(block, "f", how, found)
    assert lines_of(shards) == [record.symbols for record in records]
    assert +found == +expected
    assert sum(shard.symbols for shard in shards) == sum(len(r.symbols) for r in records)
    assert b"".join(blocks.blocks_of(io.BytesIO(data), seed + 1)) == data


@pytest.mark.parametrize("format", ["chars", "tokens", "fasta"])
@pytest.mark.parametrize("name", ["plain", "packed.gz", "packed"])
def test_one_large_file_is_shared_out(cli, write, monkeypatch, name, format):
    text = "".join(">x\n" * (format == "fasta") + line + "\n\n" for line in sentences(200))
    path = write(name, text.encode() if name == "plain" else gzip.compress(text.encode()))
    flags = "--format", format, "-T", 3, "--json"
    whole = cli("basis", path, *flags, "-o", "whole.json").json
    monkeypatch.setattr(reading, "SHARD", 700)
    monkeypatch.setattr(batches, "__defaults__", (300,))
    parts = cli("basis", path, *flags, "-o", "parts.json").json
    stages = {stage["name"]: stage["run"] for stage in parts["stages"]}
    assert stages["tally"] >= 4
    assert (stages["read"] > 4) == (format != "fasta" and name != "packed")
    assert all(parts[key] == whole[key] for key in ("corpus", "nonzeros", "rank"))
    assert whole["corpus"]["blank_lines"] == (0 if format == "fasta" else 200)


@pytest.mark.parametrize("name", ["a.txt", "a.txt.gz"])
def test_an_error_deep_in_a_file_names_its_line(write, monkeypatch, name):
    monkeypatch.setattr(reading, "SHARD", 100)
    data = b"good line\n" * 500 + b"caf\xe9\n"
    with refused("line 501"):
        hankelspan.basis(write(name, gzip.compress(data) if name.endswith("gz") else data))
