"""The model file: its contract, and the ones that ship."""
