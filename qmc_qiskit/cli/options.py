"""The options that `train` and `predict` share."""

from typing import Annotated, Any

from typer import Option

_RUN, _TABLE = "Where to run", "Reading the table"

Backend = Annotated[
    str | None,
    Option(help="aer, native, fake_<device>, ibm_<device>, ibm_least_busy.", rich_help_panel=_RUN),
]
Shots = Annotated[int | None, Option(help="Shots per measurement basis.", rich_help_panel=_RUN)]
Mitigation = Annotated[str | None, Option(help="'readout' to mitigate.", rich_help_panel=_RUN)]
DryRun = Annotated[
    bool, Option("--dry-run", help="Print the cost and run nothing.", rich_help_panel=_RUN)
]
Sep = Annotated[str | None, Option(help="The separator, or 'tab'.", rich_help_panel=_TABLE)]
Decimal = Annotated[str | None, Option(help="The decimal mark.", rich_help_panel=_TABLE)]
Encoding = Annotated[str | None, Option(help="If not UTF-8.", rich_help_panel=_TABLE)]
SkipRows = Annotated[int | None, Option(help="Lines above the header.", rich_help_panel=_TABLE)]
Header = Annotated[
    bool | None,
    Option(
        "--header/--no-header",
        help="Whether the first row holds names. Without, they are column1, column2, ...",
        rich_help_panel=_TABLE,
    ),
]


def given(**options: Any) -> dict[str, Any]:
    """Those that the user set."""
    return {name: value for name, value in options.items() if value is not None}
