"""The Python client, the commands and their terminal output."""
