"""What one worker does: load checkpoints, call the mathematics, publish the result."""
