"""Optuna, seeded and quiet."""

import optuna


def seeded_study(seed: int, random_trials: int) -> optuna.Study:
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=random_trials)
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        return optuna.create_study(
            direction="maximize", sampler=sampler, pruner=optuna.pruners.NopPruner()
        )
    finally:
        optuna.logging.set_verbosity(verbosity)
