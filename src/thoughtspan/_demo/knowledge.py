"""A small knowledge base, searched by shared words."""

import re
from typing import Any

from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever

_PAGES = {
    "hotels": (3, "Business hotel policy: at most 220 EUR a night, within 1 km of the meeting."),
    "transfers": (2, "Airport transfer policy: a booked car is allowed for arrivals after 18:00."),
    "refunds": (5, "Refund policy: bookings can be cancelled for free until 24 hours before."),
    "meals": (1, "Meal allowance: 60 EUR a day, with receipts."),
}


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w{4,}", text.lower()))


class Handbook(BaseRetriever):
    name: str | None = "handbook"
    k: int = 2

    def _get_relevant_documents(self, query: str, **_: Any) -> list[Document]:
        wanted = _words(query)
        found = [
            Document(
                text,
                id=page,
                metadata={
                    "source": f"handbook/{page}.md",
                    "version": version,
                    "score": round(len(shared) / len(wanted), 2),
                },
            )
            for page, (version, text) in _PAGES.items()
            if (shared := wanted & _words(text))
        ]
        return sorted(found, key=lambda page: -page.metadata["score"])[: self.k]


def look_up(query: str) -> str:
    return "\n".join(page.page_content for page in Handbook().invoke(query)) or "Nothing found."
