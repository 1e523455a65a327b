"""What the API's routes have in common: their parameters, their pages and the shape of a refusal."""

from collections.abc import Callable
from typing import Annotated, Any, Generic, TypeVar

from ninja import Schema
from pydantic import BaseModel, ConfigDict, Field

T = TypeVar("T")
JSON = dict[str, Any]

Hash = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$", description="The SHA-256 of an uploaded image file.")]
Name = Annotated[str, Field(min_length=1, max_length=60)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class Refusal(BaseModel):
    detail: str = Field(description="A sentence that names the cause.")


class Paging(Schema):
    limit: int = Field(100, ge=1, le=1000, description="The most items to return.")
    offset: int = Field(0, ge=0, le=10**9, description="How many to skip.")

    def rows(self, everything: Any) -> Any:
        return everything[self.offset : self.offset + self.limit]

    def of(self, query: Any, describe: Callable[[Any], JSON]) -> JSON:
        return {"count": query.count(), "items": [describe(row) for row in self.rows(query)]}


class Page(BaseModel, Generic[T]):
    count: int = Field(description="How many there are on all pages.")
    items: list[T]


def answers(model: Any, status: int = 200) -> dict[Any, Any]:
    """For a route's `response`."""
    return {status: model, frozenset({400, 401, 403, 404, 409, 413, 422}): Refusal}
