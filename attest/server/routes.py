"""Declares a route once, for both the server and its OpenAPI document."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct


class NoQuery(Struct, frozen=True):
    """The query of a route that takes no parameters."""


class Route(Struct, frozen=True):
    """A path, its handler, and the types of what goes in and comes out.

    The handler is called with the grant, a `query` that also holds the path's parameters, and the `body` if the route
    has one. It returns a `reply`, or an `EncodedReply` if there is no such type. A plain function runs in a thread.

    A `public` route needs no token, and its handler gets None for a grant. A route that `is_page` shows errors in HTML.
    """

    path: str
    handler: Callable[..., Any]
    query: Any = NoQuery
    body: Any = None
    reply: Any = None
    summary: str = ""
    public: bool = False
    is_page: bool = False

    @property
    def method(self) -> str:
        """POST if the route takes a body, and otherwise GET."""
        return "POST" if self.body else "GET"
