"""Real builds in the default sandbox. `scripts/toolchain-test` runs them."""
