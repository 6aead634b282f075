"""msaccucmp's metrics and SQNR, written straight from their definitions with whole float64 arrays."""

import numpy as np


def _distribution(values):
    low, high = values.min(), values.max()
    weights = np.maximum((values - low) / (high - low) if high > low else values, np.finfo(np.float32).eps)
    return weights / weights.sum()


def _divergence(x, y):
    p, q = _distribution(x), _distribution(y)
    q = p / q
    return p @ np.log(q)


def plain_metrics(actual, golden):
    x, y = (np.asarray(each).astype(np.float64).ravel() for each in (actual, golden))
    divergence = _divergence(x, y)
    error, size = np.abs(x - y), np.abs(y)
    relative = np.divide(error, size, out=np.zeros_like(error), where=size > np.finfo(np.float64).eps)
    signal, noise = np.linalg.norm(y), np.linalg.norm(error)
    return {
        "cosine": x @ y / (np.linalg.norm(x) * signal),
        "max_abs_error": error.max(),
        "accumulated_relative_error": relative.sum(),
        "relative_euclidean_distance": noise / signal,
        "kl_divergence": divergence,
        "spreads": (x.mean(), x.std(), y.mean(), y.std()),
        "mean_abs_error": error.mean(),
        "rmse": noise / np.sqrt(x.size),
        "max_relative_error": relative.max(),
        "mean_relative_error": relative.mean(),
        "sqnr_db": 20 * np.log10(signal / noise),
    }


def reported_metrics(result):
    """The same figures from a Comparison."""
    spreads = (result.actual.mean, result.actual.std, result.golden.mean, result.golden.std)
    return {**vars(result), "spreads": spreads}
