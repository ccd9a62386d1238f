"""One adapter per agent framework. Each only translates events for the recorder."""
