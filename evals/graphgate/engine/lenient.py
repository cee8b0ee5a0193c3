"""For the parts of a server's reply that graphgate can do without: one that is odd is absent."""

from typing import Annotated, Any, TypeVar

from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator


def _or_none(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        return validate(value)
    except ValidationError:
        return None


T = TypeVar("T")
OrNone = Annotated[T | None, WrapValidator(_or_none)]
AcceptLength = Annotated[float, Field(gt=0, allow_inf_nan=False)]  # tokens for each verify pass
