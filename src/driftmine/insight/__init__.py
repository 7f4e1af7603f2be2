"""Answers that people act on: changes, rules, surprise and trends, over any `Timeline`."""
