"""Read standard input as it arrives, for a command that answers each line at once."""
