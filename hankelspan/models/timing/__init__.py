"""The durations of a log: how long a running case has left, and when its next event comes."""
