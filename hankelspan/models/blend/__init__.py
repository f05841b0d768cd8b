"""The experts of a `blend` model, and the gate that weighs them."""
