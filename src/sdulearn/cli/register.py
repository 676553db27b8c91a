"""`sdulearn register`, and what it prints."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option, echo

from sdulearn.core.errors import InputError
from sdulearn.core.permissions import as_private_as

if TYPE_CHECKING:
    from sdulearn.experiments.production.ranking import Ranking
    from sdulearn.experiments.tracking.registry import Registration

# MLflow would serve on 5000, which `sdulearn ui` takes.
_SERVING_PORT = 5001


def register(
    model: Annotated[
        Path | None, Argument(help="A model file. By default, the project's best model.")
    ] = None,
    dataset: Annotated[
        str | None, Option(metavar="NAME", help="The data set, if params.yaml selects several.")
    ] = None,
    method: Annotated[
        str | None, Option(metavar="NAME", help="Take this method in place of the best.")
    ] = None,
    by: Annotated[
        Literal["clean", "attacked", "certified"] | None,
        Option(help="The accuracy that ranks the methods. By default, clean."),
    ] = None,
    labels: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="For your own pairs: a table of a few ids and labels, which name the classes.",
        ),
    ] = None,
    name: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="The model's name in the registry. By default, the data set's or the file's.",
        ),
    ] = None,
    alias: Annotated[
        str | None,
        Option(
            metavar="ALIAS",
            help="The alias to move to the new version. By default champion, provided that the "
            "model seems to beat the constant answer.",
        ),
    ] = None,
) -> None:
    """Put the project's best model, or a model file, in MLflow's registry.

    The methods are ranked by their accuracy on held-out pairs, so no true label has a say. It
    prints the ranking, the new version, and the commands that load and serve it.
    """
    from sdulearn.experiments.tracking.databases import reporting_outages

    with reporting_outages():
        if model is None:
            from sdulearn.experiments.project import enter_project

            params = enter_project(sys.argv[1:])

            from sdulearn.experiments.production.from_results import RegisterRequest, register_best

            request = RegisterRequest(
                dataset=dataset,
                method=method,
                figure=by or "clean",
                labels=labels,
                name=name,
                alias=alias,
            )
            ranking, registration = register_best(params, request)
            _print_ranking(ranking)
        elif dataset or method or by or labels:
            raise InputError(
                "A model file is registered as it is. Leave out --dataset, --method, --by and "
                "--labels, or leave out the file."
            )
        else:
            from sdulearn.experiments.production.from_file import register_file

            with as_private_as([model]):
                registration = register_file(model, name=name, alias=alias)
    _print_registration(registration)
    _print_commands(registration.uri)


def _print_ranking(ranking: "Ranking") -> None:
    width = max(len("method"), *(len(standing.method) for standing in ranking.standings))
    best = ranking.best.candidate
    echo(f"These are the workspace's results, from the experiment {best.experiment}.")
    echo(f"Accuracy on {best.result.dataset}, estimated without labels from {ranking.basis}:")
    echo(f"  {'method':<{width}}  {ranking.figure:>9}  {'constant':>9}  {'balanced':>9}")
    for standing in ranking.standings:
        value = "-" if standing.value is None else f"{standing.value:.1%}"
        context = f"{standing.constant:>9.1%}  {standing.balanced:>9.1%}"
        echo(f"  {standing.method:<{width}}  {value:>9}  {context}")
    echo()


def _print_registration(registration: "Registration") -> None:
    address = registration.address
    number = registration.version.number
    done = "Registered" if registration.is_new else "This model is registered already, as"
    alias = f"with{'' if registration.has_alias else 'out'} the alias {address.alias}"
    echo(f"{done} version {number} of {address.name}, {alias}.")
    if not registration.has_alias:
        echo(f"To give it the alias all the same, add --alias {address.alias}.")
    for note in registration.notes:
        echo(note)
    previous = registration.previous
    if previous is None or previous.number == number:
        return
    if {"figure", "estimate", "estimated_from"} <= previous.tags.keys():
        tags = previous.tags
        echo(
            f"Version {previous.number} had {float(tags['estimate']):.1%} {tags['figure']} "
            f"accuracy, from {tags['estimated_from']}."
        )


def _print_commands(model_uri: str) -> None:
    from sdulearn.experiments.tracking.databases import without_password
    from sdulearn.experiments.tracking.store import tracking_uri

    echo("\nTo use it, first:")
    echo(f"  export MLFLOW_TRACKING_URI={shlex.quote(without_password(tracking_uri()))}")
    echo("Load it in Python:")
    echo(f'  mlflow.pyfunc.load_model("{model_uri}").predict(table)')
    echo("Or serve it:")
    echo(f"  mlflow models serve -m {model_uri} --env-manager local --port {_SERVING_PORT}")
