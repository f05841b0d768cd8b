"""Run task graphs against a store. Nothing here knows a particular job."""
