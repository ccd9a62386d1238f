"""Prints the API's description, from which the page's types are made."""

import json

from thoughtspan._viewer.app import routes

if __name__ == "__main__":
    print(json.dumps(routes().openapi(), indent=2))
