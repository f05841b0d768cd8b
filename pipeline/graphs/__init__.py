"""The task graph of each job, and the parts that jobs share."""
