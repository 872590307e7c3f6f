"""The two kinds of model: what users write, and what we write."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from xgbjob_api.faults import invalid_spec, suggest

Document = dict[str, Any]
"""A Kubernetes object, or a part of one, as JSON data."""

Name = Annotated[str, Field(min_length=1)]

# Marks a value whose shape a structural schema cannot state. The API server keeps it, and the operator checks it.
FREE_FORM: dict[str, Any] = {"x-kubernetes-preserve-unknown-fields": True}


def rules(*pairs: tuple[str, str]) -> ConfigDict:
    """CEL rules and their messages, with which the API server refuses what a model's validator refuses."""
    return ConfigDict(
        json_schema_extra={"x-kubernetes-validations": [{"rule": rule, "message": text} for rule, text in pairs]}
    )


class Record(BaseModel):
    """Something we write and read back. A field's docstring is its description in the CRD and the manual."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
        allow_inf_nan=False,
        frozen=True,
        defer_build=True,
    )

    def document(self) -> dict[str, Any]:
        """As JSON data, without the fields that have no value."""
        return self.model_dump(mode="json", exclude_none=True)


class SpecModel(Record):
    """Something a user writes. As on the API server, no type is coerced, and null means left out."""

    model_config = ConfigDict(strict=True, validate_by_name=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_fields(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in value:
            if key not in known:
                raise ValueError(f"unknown field {key!r}; {suggest(str(key), known)}")
        return {key: item for key, item in value.items() if item is not None}

    @classmethod
    def parse(cls, document: object, path: str = "spec") -> Self:
        """Validates `document`, which stands at `path` in a manifest, or raises an InvalidSpec fault."""
        try:
            return cls.model_validate(document)
        except ValidationError as error:
            raise invalid_spec(explain(error, path)) from None

    def as_written(self) -> dict[str, Any]:
        """As JSON data, with only the fields that the user set."""
        return self.model_dump(mode="json", exclude_unset=True)


def explain(error: ValidationError, path: str) -> str:
    """The first few problems on one line. Values are left out, since `env` may hold secrets."""
    problems = []
    for problem in error.errors()[:3]:
        where = ".".join(str(part) for part in (path, *problem["loc"]) if part != "")
        what = problem["msg"].removeprefix("Value error, ").replace("Input should", "should")
        if problem["type"] == "model_type":
            what = "should be a mapping of fields"
        problems.append(f"{where}: {what}" if where else what)
    return "; ".join(problems)
