"""What a `BasketHistory` holds, and how it changes. Every value here is immutable.

An update builds a new `State` that shares whatever it did not touch, so it is atomic, queries
need no lock, and a commit writes only the pieces that are new.
"""
