"""The supervisor's own records, by default in the vault's `.gca/`."""
