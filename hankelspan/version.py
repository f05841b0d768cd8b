"""The release's version, which the driver also compares with its workers'."""

VERSION = "0.1.0"
