"""Checks: which one a task gets (`assignment`), what is built in (`catalog`), and reading them."""
