"""One module a suite, each with a docstring and `run(bench)`."""
