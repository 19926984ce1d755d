"""The JSON Schema of `ab.yaml`, made from the models, with the short forms that they accept."""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from ab_pipeline.config.project import Config

SCHEMA_NAME = "ab.schema.json"

_SCALAR = {"type": ["string", "number", "boolean"]}
_SHORT_FORMS: dict[str, list[JsonSchemaValue]] = {
    "_as_block": [_SCALAR, {"type": "array", "items": _SCALAR}],
    "_as_cap": [{"type": ["string", "number"]}],
    "_as_split": [{"const": "equal"}, {"type": "object", "additionalProperties": _SCALAR}],
}


class _AsWritten(GenerateJsonSchema):
    def function_before_schema(
        self, schema: core_schema.BeforeValidatorFunctionSchema
    ) -> JsonSchemaValue:
        full = super().function_before_schema(schema)
        validator = schema["function"]["function"].__name__
        short = [full["items"]] if validator == "_as_list" else _SHORT_FORMS.get(validator)
        return {"anyOf": [full, *short]} if short else full

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        """An optional key may be left empty."""
        described = self.generate_inner(schema["schema"])
        default = schema.get("default")
        shown = {"default": default} if isinstance(default, str | float | int) else {}
        return _or_empty(described) | shown

    def dict_schema(self, schema: core_schema.DictSchema) -> JsonSchemaValue:
        values = self.generate_inner(schema["values_schema"])
        return {"type": "object", "additionalProperties": _or_empty(values)}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _or_empty(schema: JsonSchemaValue) -> JsonSchemaValue:
    choices = schema["anyOf"] if schema.keys() == {"anyOf"} else [schema]
    return {
        "anyOf": [*(choice for choice in choices if choice != {"type": "null"}), {"type": "null"}]
    }


def schema_text() -> str:
    schema = Config.model_json_schema(schema_generator=_AsWritten)
    heading = {"$schema": GenerateJsonSchema.schema_dialect, "title": "ab.yaml"}
    return json.dumps(heading | schema | heading, indent=2) + "\n"
