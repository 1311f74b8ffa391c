"""Plants regressions in real programs, and asks whether a red gate names them."""
