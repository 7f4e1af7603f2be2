"""What a `BasketHistory` or an `EventHistory` holds, and how it changes.

A history holds its recent *rows* (baskets or events) as they came, in *blocks*. It *rolls up*
older rows into *windows* of time, each of which keeps only a *summary* that bounds every count.
This is the tilted-time window of Giannella et al., "Mining Frequent Patterns in Data Streams at
Multiple Time Granularities" (2003), with the error bound of Manku and Motwani's lossy counting.

    windows (summaries)                      blocks (rows)
    |---- 2024 ----|-- Jan --|- 1 Feb -|     . .. . ... . .. .
                                                               ^ now

Everything is in one immutable `State`. An update builds a new state that shares whatever it did
not touch. So an update is atomic, and a commit writes only the pieces that are new.

An input passes through these files in order:

1. `files` skips the bytes that the `ledger` says were consumed before, and `growth` finds the
   rows that they gave.
2. `intake` continues the baskets that the last input cut (`cuts`), and has `overlap` compare the
   other rows with those held.
3. `upkeep` adds the new rows, and calls `rolling` to keep to the frame and the budget.

A stream is added piece by piece by `feed`, under the same rules. `pending` first checks its files
for repeats, and `progress` tracks how much of each has been added.

Only the packages `baskets` and `events` know what a summary is.
"""
