"""The jobs that commands and nox sessions ask for."""
