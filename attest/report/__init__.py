"""Verdicts and evaluations as documents. Everything in one is somebody's text, and stays text.

`text` has the wording that the terminal shares. `outline` arranges it as labelled lines, which `markdown` and `junit`
lay out. `scores` does the same for evaluations. `html` renders the templates in `pages/`, with the drawings of `graph`,
the evidence of `exhibits`, and the signs and colours of `looks`.

Nothing here judges, with one partial exception: the scripts in `pages/` check a receipt's integrity in the recipient's
browser. They are trust code, and `pages/checking.js` is the place to start reading them.
"""
