"""The version, apart from the package's top, which imports the commands."""

__version__ = "0.2.0"
