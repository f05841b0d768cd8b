"""Each front end spells an option in its own way, and leaves the rest of a message alone."""

import copy

import pytest

from hankelspan.errors import InputError, as_flags, as_parameters, message_of, option


@pytest.mark.parametrize(
    ("marker", "flag", "parameter"),
    [
        (option("max_length"), "--max-length", "max_length"),
        (option("states", 50), "--states 50", "states=50"),
        (option("kind", "window"), "--kind window", 'kind="window"'),
        (option("verbatim", True), "--verbatim", "verbatim=True"),
        (option("Cluster.tls", False), "--no-tls", "Cluster.tls=False"),
        (option("Cluster.directives"), "--directive", "Cluster.directives"),
    ],
)
def test_an_option_is_spelled_as_a_flag_or_a_parameter(marker, flag, parameter):
    message = f"my --store notes: give {marker}."
    assert as_flags(message) == f"my --store notes: give {flag}."
    assert as_parameters(message) == f"my --store notes: give {parameter}."


def test_an_error_keeps_its_options_when_it_is_sent_from_a_worker():
    error = copy.deepcopy(InputError(f"Lower {option('states')}."))
    assert (str(error), as_flags(message_of(error))) == ("Lower states.", "Lower --states.")
