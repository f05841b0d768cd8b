"""Every option that a user can set, declared once for the command line and the Python API."""
