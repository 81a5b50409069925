"""TOML configs and the data that they name, for the command line and for studies."""
