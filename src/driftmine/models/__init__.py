"""The public classes: each holds data of one shape and answers queries on it."""
