"""From a job to its task graph: plan, run, resume and verify."""
