"""Bulk content, such as a command's output, that statements name by its digest and do not hold.

`store` names snapshots, checks them whenever they are read, and erases them. It keeps the bytes in a `folder` on disk
or in an S3 `bucket`, and encrypts them through `age` if the trust file lists recipients.
"""
