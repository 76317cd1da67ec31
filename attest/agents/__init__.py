"""Faces for agents: their hooks, and MCP."""
