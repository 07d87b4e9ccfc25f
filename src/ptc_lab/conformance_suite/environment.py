"""The environment variables of a command under test."""

import os
import re

DUMMY_KEY = "ptc-lab-test"

_SECRET = re.compile(
    r"OPENAI_(API|ADMIN)_KEY|AZURE_(\w*OPENAI\w*_|AI_\w*|API_|AD_|INFERENCE_)(KEY|TOKEN|CREDENTIAL)\w*"
)
_OTHER_ENDPOINT = re.compile(
    r"OPENAI_WEBSOCKET_\w+|OPENAI_API_TYPE|AZURE_RESOURCE_NAME"
    r"|AZURE_(\w*OPENAI\w*_|AI_\w*|API_|INFERENCE_)?(ENDPOINT|BASE|URL|INSTANCE_NAME)\w*"
)
_MIN_SECRET_LENGTH = 20  # a placeholder such as "1" is the value of unrelated variables too


def environment(url: str) -> dict[str, str]:
    """Return a copy of our environment that points the agent at `url`, and has no real key for a model.

    Azure's variables for other services, such as storage, stay, because the agent's tools may need them.
    """
    secrets = set()
    for name, value in os.environ.items():
        if _SECRET.fullmatch(name.upper()) and len(value) >= _MIN_SECRET_LENGTH:
            secrets.add(value)

    variables = {}
    for name, value in os.environ.items():
        if _is_removed(name):
            continue
        variables[name] = DUMMY_KEY if value in secrets else value

    no_proxy = _no_proxy()
    return variables | {
        "OPENAI_BASE_URL": url,
        "OPENAI_API_BASE": url,
        "OPENAI_WEBSOCKET_BASE_URL": url.replace("http://", "ws://", 1),
        "OPENAI_API_KEY": DUMMY_KEY,
        "OPENAI_AGENTS_DISABLE_TRACING": "1",  # traces go to OpenAI whatever the base URL
        "NO_PROXY": no_proxy,
        "no_proxy": no_proxy,
    }


def removed_azure_variables(text: str) -> list[str]:
    """Return the Azure variables that a text names and that `environment` removes."""
    names = []
    for word in re.findall(r"\bazure_\w+", text, re.IGNORECASE):
        name = word.upper()
        # Settings classes print a variable in lower case, but `azure_endpoint` may be only an argument.
        is_variable = word == name or name in os.environ
        if is_variable and _is_removed(name) and name not in names:
            names.append(name)
    return names


def _is_removed(name: str) -> bool:
    return bool(_SECRET.fullmatch(name.upper()) or _OTHER_ENDPOINT.fullmatch(name.upper()))


def _no_proxy() -> str:
    """Return the user's hosts that bypass a proxy, with 127.0.0.1 added."""
    hosts = []
    for name in ("no_proxy", "NO_PROXY"):
        value = os.environ.get(name)
        if value and value not in hosts:
            hosts.append(value)
    if "*" in hosts:
        return "*"
    return ",".join([*hosts, "127.0.0.1"])
