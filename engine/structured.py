"""Documents out of a model: the schema it is held to, and the reading of what it sends."""

import json
import re
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

Document = TypeVar("Document", bound=BaseModel)


def strict_schema(kind: type[BaseModel], max_items: int | None = None) -> dict[str, Any]:
    """A schema that OpenAI's strict mode takes. `max_items` stops a small model from listing for ever."""
    schema = kind.model_json_schema()
    definitions = schema.get("$defs", {})

    def tighten(node: dict[str, Any]) -> dict[str, Any]:
        if "$ref" in node:
            return tighten(definitions[node["$ref"].rsplit("/", 1)[-1]])
        tight = {key: value for key, value in node.items() if key not in ("title", "default", "$defs")}
        if "properties" in node:
            tight["properties"] = {name: tighten(value) for name, value in node["properties"].items()}
            tight |= {"required": list(node["properties"]), "additionalProperties": False}
        if "anyOf" in node:
            tight["anyOf"] = [tighten(choice) for choice in node["anyOf"]]
        if "items" in node:
            tight["items"] = tighten(node["items"])
            if max_items:
                tight["maxItems"] = min(max_items, node.get("maxItems", max_items))
        return tight

    return tighten(schema)


def parse(kind: type[Document], text: str) -> Document:
    """Servers may ignore the schema, so prose around the object and slips in its syntax are forgiven."""
    import json_repair

    fence = re.search(r"^```(?:json)?\s*\{", text, re.MULTILINE)
    start = fence.end() - 1 if fence else text.find("{")
    if start < 0:
        raise ValueError("it held no JSON object")
    try:
        value, _ = json.JSONDecoder(strict=False).raw_decode(text, start)
    except ValueError:
        value = json_repair.loads(text[start:])
    # Half of an escaped surrogate pair is valid JSON, but cannot be stored or sent.
    return kind.model_validate_json(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


def describe_problem(error: ValueError) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    return "; ".join(f"{'.'.join(map(str, e['loc'])) or 'reply'}: {e['msg']}" for e in error.errors()[:5])
