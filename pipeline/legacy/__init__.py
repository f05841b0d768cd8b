"""Open and migrate the stores of earlier releases."""
