"""The rules: pure functions from the state, an input and the time to events."""
