"""The end of the report for an agent that passed with the repair: how to run the proxy with the real API."""

import shlex
from collections.abc import Mapping

from ..repair.enable_ptc import Schemas
from ..report.terminal import labelled_text, printable
from ..wire.json_values import Json, dumps


def proxy_instructions(
    *, tested_schemas: Schemas, suggested_schemas: Mapping[str, Json], schema_files: Mapping[str, str], azure: bool
) -> list[str]:
    """Return the lines that give the `ptc-lab proxy` command, and the schema files that it needs.

    `tested_schemas` has an entry for each tool that the test called. `suggested_schemas` are for the tools that had no
    schema and need one. `schema_files` has the path of each schema that the user already keeps in a file.
    """
    if azure:
        upstream = "https://NAME.openai.azure.com"
        agent_setting = "Azure endpoint"
    else:
        upstream = "https://api.openai.com/v1"
        agent_setting = "base URL"

    command = ["ptc-lab", "proxy", "--upstream", upstream]
    schema_lines = []
    for name, schema in tested_schemas.items():
        if schema is None and name not in suggested_schemas:
            command += ["--programmatic", name]
            continue
        path = schema_files.get(name, f"{name}.json")
        command += ["--programmatic", f"{name}={path}"]
        if schema is None:
            schema_lines += _save_schema_lines(suggested_schemas[name], path)
            schema_lines.append(labelled_text("Why", _explain_suggestion(name, path)))
        elif name not in schema_files:
            schema_lines += _save_schema_lines(schema, path)

    return [
        "Your agent passed behind the repair. To use the repair with the real API, start",
        "this proxy, with your own API as the upstream. Then give the agent the URL that",
        f"the proxy prints, as its {agent_setting}.",
        f"  {printable(shlex.join(command))}",  # not wrapped, so that it can be copied
        *schema_lines,
        "",
    ]


def _save_schema_lines(schema: Json, path: str) -> list[str]:
    return ["", f"First save this schema as {path}:", f"  {printable(dumps(schema))}"]


def _explain_suggestion(name: str, path: str) -> str:
    return (
        f"The result of {name} is JSON, but the tool has no schema, so the program received a string. We assume that "
        "the real API does the same, and then every field that a program reads from the result is undefined. Add the "
        "result's fields to the schema, so that the model knows them. This run did not use the schema. To test it, "
        f"add --programmatic {name}={path} (in Python, programmatic={{{name!r}: schema}})."
    )
