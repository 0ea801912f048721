"""How options combine: with each other, and with those of the live version."""

from collections.abc import Iterator, Mapping
from typing import Any

from clickodds.errors import Fault, InvalidInput, quote
from clickodds.schemas.base import DEMO_MODEL
from clickodds.schemas.option_text import validated
from clickodds.schemas.options import FitOptions, RoleOptions, TrainOptions

_SOLVER_OPTIONS = {
    "intercept_scaling": ("liblinear",),
    "dual": ("liblinear",),
    "learning_rate": ("gd", "adam"),
    "initial_intercept": ("gd", "adam"),
    "epochs": ("adam",),
    "batch_size": ("adam",),
}
_SMOOTH_ONLY = ("lbfgs", "newton-cg", "newton-cholesky", "sag")
_ROLE_LISTS = ("categorical", "numeric", "ignore")
# Giving the option on the left afresh drops the inherited ones that depended on its old value.
_DEPENDENTS = {
    "solver": (*_SOLVER_OPTIONS, "tol", "max_iter"),
    "penalty": ("l1_ratio",),
    "l1_ratio": ("penalty",),
    "label": ("positive", "class_weight"),
    "preprocess": ("crosses",),
}


def resolve(options: TrainOptions, live: Mapping[str, Any] | None, *loc: str) -> TrainOptions:
    """Add what the live version's options pass on, and refuse combinations that cannot work."""
    live = live if options.inherit else None
    if live is not None:
        options = validated(TrainOptions, _inherited(options.given, live) | options.given, *loc)
    faults = [
        Fault(loc=(*loc, name), msg=message, type="option_conflict")
        for rule in (_solver_conflicts(options), _role_conflicts(options), _run_conflicts(options, live))
        for name, message in rule
    ]
    if faults:
        raise InvalidInput(faults)
    return options


def _inherited(given: Mapping[str, Any], live: Mapping[str, Any]) -> dict[str, Any]:
    kept = {
        name: live[name] for name in (*RoleOptions.model_fields, *FitOptions.model_fields) if name in live
    }
    for name, dependents in _DEPENDENTS.items():
        if name in given and given[name] != live.get(name) and (name in live or name != "label"):
            kept = {key: value for key, value in kept.items() if key not in dependents}
    if given.get("penalty") == "none":
        kept.pop("C", None)
    if "C" in given and kept.get("penalty") == "none":
        del kept["penalty"]
    recast = {column for role in _ROLE_LISTS for column in given.get(role, ())}
    return kept | {
        role: [name for name in kept[role] if name not in recast] for role in _ROLE_LISTS if role in kept
    }


def _solver_conflicts(options: TrainOptions) -> Iterator[tuple[str, str]]:
    solver, penalty, ratio = options.solver, options.penalty_name, options.l1_ratio
    for name, solvers in _SOLVER_OPTIONS.items():
        if solver not in solvers and getattr(options, name) != TrainOptions.model_fields[name].default:
            yield name, f"{name} does nothing with solver={solver}. Use solver={' or '.join(solvers)}."
    if penalty == "elasticnet" and ratio is None:
        yield "l1_ratio", "penalty=elasticnet needs an l1_ratio between 0 and 1."
    if ratio is not None and penalty != "elasticnet" and (penalty, ratio) not in (("l1", 1), ("l2", 0)):
        yield "l1_ratio", f"l1_ratio={ratio} contradicts penalty={penalty}. Use penalty=elasticnet."
    if penalty == "none" and options.C is not None:
        yield "C", "C does nothing with penalty=none. Leave out one of the two."
    if solver in _SMOOTH_ONLY and options.l1_share > 0:
        yield "solver", f"solver={solver} takes only penalty=l2 or none. Use solver=auto or saga."
    if solver == "liblinear":
        if penalty == "none" or 0 < options.l1_share < 1:
            yield "solver", "solver=liblinear takes only penalty=l1 or l2. Use solver=auto or saga."
        if options.dual and options.l1_share > 0:
            yield "dual", "dual=true works only with penalty=l2."
        if options.multi_class == "multinomial":
            yield "multi_class", "solver=liblinear cannot fit a multinomial model. Use multi_class=ovr."
        if not options.tol:
            yield "tol", "solver=liblinear needs a tol above 0."
        if options.warm_start:
            yield "warm_start", "solver=liblinear cannot start from given weights. Use solver=auto."
    if options.initial_intercept and not options.fit_intercept:
        yield "initial_intercept", "initial_intercept needs fit_intercept=true."
    if options.validation_split == 0 and not isinstance(options.C, float) and penalty != "none":
        yield (
            "validation_split",
            "Choosing C needs validation rows. Give one C, or a validation_split above 0.",
        )


def _role_conflicts(options: TrainOptions) -> Iterator[tuple[str, str]]:
    roles: dict[str, str] = {}
    for role in ("label", "weight", "impressions", *_ROLE_LISTS, "delimiters"):
        value = getattr(options, role)
        for name in [value] if isinstance(value, str) else value or ():
            if roles.setdefault(name, role) != role:
                yield role, f"Column {quote(name)} is named by both {roles[name]} and {role}. Choose one."
    for cross in options.crosses or ():
        if cross not in ("auto", "none") and "*" not in cross:
            yield "crosses", f"{quote(cross)} is not a pair. Write it as first*second, or give auto or none."
    if "auto" in (options.crosses or ()) and (not options.learns_curves or options.l1_share > 0):
        yield "crosses", "crosses=auto needs preprocess=auto and penalty=l2. Name the pairs instead."


def _run_conflicts(options: TrainOptions, live: Mapping[str, Any] | None) -> Iterator[tuple[str, str]]:
    if options.model == DEMO_MODEL:
        yield "model", "The name demo belongs to the shipped model. Choose another."
    if options.engine == "dask" and (options.solver != "auto" or options.l1_share > 0):
        yield "engine", "engine=dask needs solver=auto, and penalty=l2 or none."
    if options.n_jobs == 0:
        yield "n_jobs", "n_jobs is a number of threads, or -1 for every core."
    if live and live.get("negative_sample_rate", 1) != 1 and options.negative_sample_rate is None:
        yield (
            "negative_sample_rate",
            f"The live version was trained with negative_sample_rate={live['negative_sample_rate']}. "
            "State this upload's rate, or 1 if it is not down-sampled.",
        )
    if options.mode == "update":
        if not options.inherit:
            yield "inherit", "mode=update builds on the live version, so it needs inherit=true."
        if options.solver != "auto" or options.penalty == "none" or options.l1_share > 0:
            yield "mode", "mode=update needs solver=auto and penalty=l2."
        for name in ("preprocess", "multi_class", "fit_intercept", "crosses", "C"):
            default = TrainOptions.model_fields[name].default
            if live is not None and options.given.get(name, default) != live.get(name, default):
                yield name, f"mode=update keeps the live version's {name}. To change it, use mode=full."
