"""The learners, each in a folder of its own, and the base class that they share."""
