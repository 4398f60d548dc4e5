"""The exceptions that bad input raises. The extension module builds them by name."""

# How much of a long line is shown on each side of an error.
_CONTEXT = 60


class Error(ValueError):
    """Some input was refused.

    Lines and columns count characters from 1, and are None if the place is unknown.
    `end_column` is just past the last character. `text` is the input that they refer to.
    """

    line: int | None
    column: int | None
    end_line: int | None
    end_column: int | None

    def __init__(
        self,
        message: str,
        span: tuple[int, int, int, int] | None = None,
        text: str | None = None,
    ) -> None:
        super().__init__(message, span, text)
        self.message = message
        self.line, self.column, self.end_line, self.end_column = span or (None, None, None, None)
        self.text = text

    def __str__(self) -> str:
        if self.line is None or self.column is None or self.end_column is None:
            return self.message
        heading = f"line {self.line}, column {self.column}: {self.message}"
        lines = self.text.split("\n") if self.text else []
        if self.line > len(lines):
            return heading
        line = lines[self.line - 1].replace("\t", " ").rstrip()
        start = self.column - 1
        end = self.end_column - 1 if self.end_line == self.line else len(line)
        width = min(max(end - start, 1), _CONTEXT)
        shown = max(start - _CONTEXT, 0)
        excerpt = line[shown : start + width + _CONTEXT]
        return f"{heading}\n  {excerpt}\n  {' ' * (start - shown)}{'^' * width}"


class ParseError(Error):
    """The text does not parse."""


class UnknownNameError(Error):
    """A name is unknown or ambiguous."""


class TypeMismatchError(Error):
    """An operator does not apply to the types of its operands."""


class UnsupportedError(Error):
    """The input may be valid, but isoplan or the target format cannot express it exactly."""


class InvalidError(Error):
    """The input is well formed but breaks a rule of its format."""


class LimitError(Error):
    """The input exceeds a limit on size or nesting."""
