"""What every other package shares: errors, time, labels, options, data shapes and threads."""
