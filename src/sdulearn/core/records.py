"""The base of all typed data that is read from a file or written to one."""

from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from sdulearn.core.errors import suggestion


class Record(BaseModel):
    """Frozen data with named fields. An unknown name is an error, and is never passed over."""

    model_config = ConfigDict(extra="forbid", frozen=True, ser_json_inf_nan="constants")

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        if isinstance(values, dict):
            for key in values:
                if key not in cls.model_fields:
                    raise ValueError(f"unknown key {key}. {suggestion(str(key), cls.model_fields)}")
        return values


class Section(Record):
    """A record that people type, as in params.yaml. No value is converted to another type."""

    model_config = ConfigDict(strict=True, allow_inf_nan=False)
