import click
import jinja2
import pydantic


class Entry(pydantic.BaseModel):
    account: str = pydantic.Field(min_length=1)
    cents: int


def balances(entries: list[Entry]) -> dict[str, int]:
    totals: dict[str, int] = {}
    for entry in entries:
        totals[entry.account] = totals.get(entry.account, 0) + entry.cents
    return totals


@click.command()
@click.argument("entries", nargs=-1)
def main(entries: tuple[str, ...]) -> None:
    totals = balances([Entry.model_validate_json(text) for text in entries])
    click.echo(jinja2.Template("{% for name, cents in totals %}{{ name }}={{ cents }};{% endfor %}").render(totals=sorted(totals.items())))
