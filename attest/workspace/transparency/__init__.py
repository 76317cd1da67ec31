"""Lets others hold a log's operator to account.

publish.py has checkpoints cosigned, writes static copies of the log, audits a log or a copy, and reads a copy for
what came after a receipt. witness.py sets up the other side, which cosigns. The checks themselves are in `log/`.
"""
