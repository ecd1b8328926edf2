"""A report in a notebook's cell."""

from html import escape


def embedded(page: str) -> str:
    """In a frame of its own, so that its styles do not reach the notebook."""
    style = "width: 100%; height: 900px; border: 0; background: white"
    return f'<iframe sandbox title="Report" style="{style}" srcdoc="{escape(page)}"></iframe>'
