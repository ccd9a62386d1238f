"""The demo: real LangGraph agents on a scripted model."""
