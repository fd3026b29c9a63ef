"""The pytest plugin, which turns a project's own GPU tests into checks."""
