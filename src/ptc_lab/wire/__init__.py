"""The wire formats: values in, values out, no I/O."""
