"""Say what is wrong with an exchange that could not be walked."""


def malformed(exchange: object) -> str:
    """Name the first value whose type is wrong."""
    shapes: dict[str, tuple[type, ...]] = {
        **dict.fromkeys(("request", "response", "caller", "message", "item"), (dict,)),
        **dict.fromkeys(("output", "messages", "tools", "events", "choices", "tool_calls"), (list,)),
        **dict.fromkeys(("type", "id", "call_id", "caller_id", "name", "namespace", "role", "tool_call_id"), (str,)),
        "input": (list, str),
        "previous_response_id": (str,),
    }
    todo = [("", exchange)]
    for path, value in todo:
        if not isinstance(value, dict):
            return f"{path.lstrip('.') or 'it'} should be an object"
        for key, child in value.items():
            if child is None or key not in shapes or (key == "output" and "[" in path):
                continue
            if not isinstance(child, shapes[key]):
                noun = {"dict": "an object", "list": "a list", "str": "a string"}[shapes[key][0].__name__]
                return f"{path}.{key} should be {noun}".lstrip(".")
            if isinstance(child, dict):
                todo.append((f"{path}.{key}", child))
            elif isinstance(child, list):
                todo += [(f"{path}.{key}[{index}]", each) for index, each in enumerate(child)]
    return "a body lacks a field that it needs, such as a response's `output` or a call's `id`"
