"""What is known about the generation in progress. `core/reducer` changes it, and `core/policy` only reads it."""
