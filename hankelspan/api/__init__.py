"""The public functions and classes. The command line calls these, as Python users do."""
