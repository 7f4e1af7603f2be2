"""Watching a stream: a pipe, a followed file or a Kafka topic.

A `Source` gives chunks of lines, a `Decoder` makes rows of them, and a `Reader` runs both on a
thread. A `Feed` keeps the baskets or events that reports still need.
The `Schedule` says which intervals are due, a `Reporter` mines
them, and a `Keeper` commits all of it to a store. The `Watcher` is the loop around them.
"""
