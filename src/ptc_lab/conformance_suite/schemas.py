"""Validate a value against a JSON Schema that the agent sent. Nothing is ever fetched."""

import re
from typing import Any

from jsonschema import Draft202012Validator, ValidationError
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable

from ..wire.json_values import Json


class UnusableSchemaError(Exception):
    """The schema cannot be applied. The message completes "the schema ..."."""


def schema_errors(value: Any, schema: Json) -> list[ValidationError]:
    """Return the ways in which a value breaks a schema.

    Raise UnusableSchemaError if the schema fails before any such error is found.
    """
    errors = []
    try:
        validator = validator_for(schema, default=Draft202012Validator)
        # The default registry would fetch a remote $ref. An empty one fails on it.
        for error in validator(schema, registry=Registry()).iter_errors(value):
            errors.append(error)
    except Unresolvable as error:
        problem = f"has a $ref that points outside it or at nothing ({error.ref[:100]})"
    except RecursionError:
        problem = "refers to itself without end"
    except re.error:
        problem = "has a pattern that Python cannot read"
    except Exception:  # a malformed keyword fails with whatever error its code happens to meet
        problem = "is not a valid JSON Schema"
    else:
        return errors
    if errors:
        return errors
    raise UnusableSchemaError(problem)
