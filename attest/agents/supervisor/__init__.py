"""`attest agent`: runs an agent as a child, and holds the keys and the log for it.

`supervise.py` tells the whole story. `child.py` runs the program as a shell would, and `first_process.py` starts it
inside the sandbox. `server.py` answers the child over a Unix socket, whose other end is `client.py`.
"""
