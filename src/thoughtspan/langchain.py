"""Steering for agents made with LangChain's `create_agent`."""

from thoughtspan._steering.middleware import SteeringMiddleware

__all__ = ["SteeringMiddleware"]
