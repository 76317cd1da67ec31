"""Finds a quote in a text, Markdown, HTML or PDF document, and records where it stands and what qualifies it.

`reader` turns a file into a `document.Document`, by way of `markup` or `pdf`. `search` finds the quote in it, comparing
text as `folding` prepares it, and asking `boundaries` whether a match cuts a word, a number or a denial. `collector`
makes the match into evidence. `match_passages` serves `cite`: it picks the passages that an answer's sentence rests on.
"""
