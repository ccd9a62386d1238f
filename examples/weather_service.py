"""The service that the tool in `streaming_service` calls."""

from fastapi import FastAPI

app = FastAPI()


@app.get("/forecast")
async def forecast(city: str) -> str:
    return f"Tomorrow {city} gets light rain."
